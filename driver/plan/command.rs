//! Plans a command: each source, then the link.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::Result;

use super::link::{self, Link};
use super::{Halt, Plan, Planner, compile_database, opencl, order, passthrough, rdc, source};
use crate::graph::{File, JobId};
use crate::invocation::{Invocation, Language, Phase, UNUSED};
use crate::options::Opt;
use crate::toolchain::Toolchain;

pub fn plan_command(invocation: &Invocation, toolchain: &Toolchain, color: bool) -> Result<Plan> {
    let mut planner = Planner::new(invocation, toolchain, color);
    let planned = match invocation.passthrough_reason() {
        Some(reason) => Err(Halt::Unplannable(reason)),
        None => plan_jobs(invocation, toolchain, color),
    };
    match planned {
        Ok(plan) => return Ok(plan),
        Err(Halt::Error(error)) => return Err(error),
        Err(Halt::Unplannable(reason)) => passthrough::plan(&mut planner, reason)?,
        Err(Halt::UnknownProgram(name)) => {
            passthrough::plan(&mut planner, format!("clang's plan runs {name}"))?
        }
        Err(Halt::Rejected(messages)) => {
            planner.add_clang_messages(&messages);
            planner.plan.rejected = true;
        }
    }
    Ok(planner.plan)
}

fn plan_jobs(invocation: &Invocation, toolchain: &Toolchain, color: bool) -> Result<Plan, Halt> {
    invocation.check()?;
    let mut planner = Planner::new(invocation, toolchain, color);
    rdc::check_is_plannable(&planner)?;
    planner.plan.diagnostics = invocation.unused();
    compile_database::plan(&mut planner)?;
    let objects = plan_sources(&mut planner)?;
    let has_all_objects = objects.len() == invocation.sources().count();
    if invocation.links_device_code_alone() || (invocation.phase == Phase::Link && has_all_objects)
    {
        plan_link(&mut planner, objects)?;
    }
    order::order_outputs(&mut planner.plan.graph);
    Ok(planner.plan)
}

/// Returns the objects to link, by the positions of their sources.
fn plan_sources(planner: &mut Planner) -> Result<HashMap<usize, File>, Halt> {
    let invocation = planner.invocation;
    let is_device_only = invocation.links_device_code_alone();
    let (mut objects, mut argv_by_language) = (HashMap::new(), HashMap::new());
    for input in invocation.sources() {
        if is_device_only && input.language != Language::Hip {
            let message = format!("{}: input unused: it is not HIP", input.path.display());
            planner.plan.diagnostics.extend(invocation.warning(UNUSED, &message));
            continue;
        }
        planner.start_unit(&input.path);
        let object = if input.language.is_opencl() {
            opencl::plan_source(planner, input)?
        } else {
            let argv = match argv_by_language.entry(input.language.name()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(source::argv(planner, input.language)?),
            };
            source::plan(planner, input, argv)?
        };
        objects.extend(object.map(|object| (input.position, object)));
    }
    Ok(objects)
}

fn plan_link(planner: &mut Planner, objects: HashMap<usize, File>) -> Result<(), Halt> {
    let (invocation, args) = (planner.invocation, &planner.invocation.args);
    let mut link = Link::find(planner, objects)?;
    // Such a command is a question to the linker, as `-Wl,--version` is.
    if invocation.inputs.is_empty() && link.inputs.files.is_empty() {
        return Err(Halt::Unplannable("there is no input".into()));
    }
    if args.has(Opt::OffloadArch) && invocation.has_openmp() && link.survey.has_new_driver_code {
        return Err(Halt::Unplannable("fatcc does not plan OpenMP's device link".into()));
    }
    let compiles = planner.ids_from(JobId(0));
    planner.start_unit(link::program(invocation));
    let is_new_rdc = args.has(Opt::GpuRdc) && rdc::uses_new_driver(planner);
    if is_new_rdc && link.is_partial {
        return Err(Halt::Unplannable(
            "fatcc does not plan the new offload driver's partial link".into(),
        ));
    } else if link.is_device_only {
        rdc::plan_device_only_link(planner, &mut link)?;
    } else if args.has(Opt::EmitStaticLib) {
        rdc::plan_device_link(planner, &mut link)?;
        rdc::plan_static_library(planner, &link)?;
    } else {
        let line = if is_new_rdc {
            passthrough::wrapper_line(planner, &mut link)?
        } else {
            rdc::plan_device_link(planner, &mut link)?;
            link::host_line(planner, &link)
        };
        let job = if planner.has_packages || link.needs_offload_link() {
            rdc::nested_link::job(planner, line)?
        } else {
            link::job(planner, line)
        };
        planner.add(job);
    }
    if let Some(last) = planner.plan.graph.jobs.last_mut() {
        last.after = compiles;
    }
    Ok(())
}
