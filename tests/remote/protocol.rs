//! What the specification asks of a client, seen from a proxy in front of the real server.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::bytestream::{
    QueryWriteStatusResponse, ReadRequest, ReadResponse, WriteRequest,
};
use bazel_remote_apis::google::longrunning::{Operation, operation};
use bazel_remote_apis::google::protobuf::Any;
use prost::Message;
use tonic::Code;

use super::proxy::{Call, Proxy, Reply};
use super::server::Server;
use super::team::{Team, blobs, casd, jobs};

const BATCH_LIMIT: usize = 600;

/// Hides the cache's entries, so that each job reaches a worker.
pub fn without_entries(
    server: &Server,
    rule: impl Fn(Call) -> Reply + Send + Sync + 'static,
) -> Proxy {
    Proxy::new(server, move |call| match &*call.method {
        "GetActionResult" => Reply::error(Code::NotFound, ""),
        _ => rule(call),
    })
}

pub fn with_small_batches(call: &Call) -> Reply {
    match &*call.method {
        "GetCapabilities" => call.forward().edit(|it: &mut api::ServerCapabilities| {
            it.cache_capabilities.as_mut().unwrap().max_batch_total_size_bytes = BATCH_LIMIT as i64;
        }),
        method => {
            let reply = call.forward();
            let mut messages = call.messages.iter().chain(&reply.messages);
            if method.starts_with("Batch") && messages.any(|message| message.len() > BATCH_LIMIT) {
                Reply::error(Code::InvalidArgument, "the batch is too large")
            } else {
                reply
            }
        }
    }
}

fn edit_result(reply: Reply, change: impl FnOnce(&mut api::ActionResult)) -> Reply {
    reply.edit(|operation: &mut Operation| {
        let Some(operation::Result::Response(any)) = &mut operation.result else { return };
        let mut response = api::ExecuteResponse::decode(&*any.value).unwrap();
        change(response.result.as_mut().unwrap());
        any.value = response.encode_to_vec();
    })
}

fn waiting(stage: api::execution_stage::Value) -> Reply {
    let metadata = api::ExecuteOperationMetadata { stage: stage.into(), ..Default::default() };
    let metadata = Some(Any { value: metadata.encode_to_vec(), ..Any::default() });
    Reply::of(&Operation { name: "operations/7".into(), metadata, ..Operation::default() })
}

#[test]
fn each_call_keeps_to_the_instance_the_batch_limit_and_a_deadline() {
    let server = Server::casd(&["--local-server-instance=gpu"], ":");
    let proxy = Proxy::new(&server, |call| {
        let has_headers = ["grpc-timeout", "build.bazel.remote.execution.v2.requestmetadata-bin"]
            .iter()
            .all(|name| call.headers.contains_key(*name));
        // The instance, or a resource name that starts with it, is the first field of each request.
        let first: api::GetCapabilitiesRequest = call.request();
        if has_headers && first.instance_name.starts_with("gpu") {
            with_small_batches(&call)
        } else {
            Reply::error(Code::InvalidArgument, &call.method)
        }
    });
    let team = Team::new(proxy.url.clone(), "cache");
    let build = |machine| team.build(machine).env("FATCC_REMOTE_INSTANCE", "gpu");
    assert_eq!(jobs(&team.finishes(build("ann")), "uploaded"), 3);
    assert_eq!(jobs(&team.finishes(build("bob")), "remote hit"), 3);
    for method in ["Write", "Read", "BatchUpdateBlobs"] {
        assert!(proxy.calls(method) > 0, "no {method}");
    }
}

#[test]
fn broken_streams_go_on_from_where_they_stopped() {
    const HALF: usize = 100;
    let server = casd();
    let held = Mutex::new(Vec::new());
    let proxy = Proxy::new(&server, move |mut call| match &*call.method {
        "Write" => {
            let mut chunk: WriteRequest = call.request();
            let mut held = held.lock().unwrap();
            if chunk.write_offset == 0 {
                held.push(chunk);
                return Reply::error(Code::Unavailable, "cut");
            }
            let first =
                held.iter().find(|other| other.resource_name == chunk.resource_name).unwrap();
            chunk.data.splice(..0, first.data[..chunk.write_offset as usize].iter().copied());
            call.messages = vec![WriteRequest { write_offset: 0, ..chunk }.encode_to_vec()];
            call.forward()
        }
        "QueryWriteStatus" => {
            Reply::of(&QueryWriteStatusResponse { committed_size: HALF as i64, complete: false })
        }
        "Read" if call.request::<ReadRequest>().read_offset == 0 => {
            call.forward().edit(|it: &mut ReadResponse| it.data.truncate(HALF)).broken()
        }
        _ => with_small_batches(&call),
    });
    let team = Team::new(proxy.url.clone(), "cache");
    team.builds("ann");
    assert_eq!(jobs(&team.builds("bob"), "remote hit"), 3);
    assert!(proxy.calls("QueryWriteStatus") >= 3 && proxy.calls("Read") >= 6);
}

#[test]
fn retries_are_made_and_bounded() {
    let server = casd();
    let flaky = Proxy::new(&server, |call| match call.turn {
        0 => Reply::error(Code::Unavailable, "busy"),
        _ => call.forward(),
    });
    let mut team = Team::new(flaky.url.clone(), "cache");
    assert_eq!(jobs(&team.builds("ann"), "uploaded"), 3);

    let failing = Proxy::new(&server, |call| match &*call.method {
        "GetCapabilities" => call.forward(),
        _ => Reply::error(Code::Unavailable, "busy"),
    });
    team.url = failing.url.clone();
    team.line += " --cuda-device-only";
    team.survives(team.build("bob")).says("busy");
    assert_eq!(failing.calls("GetActionResult"), 4);
}

#[test]
fn a_server_that_is_unfit_is_named_so() {
    type Change = fn(&mut api::ServerCapabilities);
    let cases: [(Change, &str); 5] = [
        (|offer| offer.cache_capabilities.as_mut().unwrap().digest_functions = vec![9], "SHA-256"),
        (|offer| offer.high_api_version.as_mut().unwrap().major = 1, "version 2"),
        (|offer| offer.execution_capabilities = None, "it runs no jobs"),
        (|offer| offer.cache_capabilities.as_mut().unwrap().max_cas_blob_size_bytes = 9, "9 bytes"),
        (
            |offer| {
                offer.cache_capabilities.as_mut().unwrap().action_cache_update_capabilities = None
            },
            "=read",
        ),
    ];
    let server = casd();
    let mut team = Team::new(server.url(), "cache");
    for (factor, (change, complaint)) in (2..).zip(cases) {
        let proxy = Proxy::new(&server, move |call| match &*call.method {
            "GetCapabilities" => call.forward().edit(change),
            _ => call.forward(),
        });
        team.url = proxy.url.clone();
        team.mode = if complaint.contains("jobs") { "exec" } else { "cache" };
        team.edit(factor);
        team.survives(team.build("ann")).says(complaint);
    }
}

#[test]
fn a_wrong_result_is_never_taken_or_written() {
    let server = casd();
    let mut team = Team::new(server.url(), "cache");
    team.builds("ann");
    let planted = team.path("planted");
    let path = planted.to_str().unwrap().to_owned();
    let first = Mutex::new(None);
    type Change = Box<dyn Fn(&mut api::OutputFile) + Send + Sync>;
    let changes: [Change; 5] = [
        Box::new(move |file| file.path = path.clone()),
        Box::new(|file| file.contents = b"not what the digest names".into()),
        Box::new(|file| file.digest.as_mut().unwrap().size_bytes = -1),
        Box::new(|file| file.digest = None),
        // Sound data, but of another job.
        Box::new(move |file| *file = first.lock().unwrap().get_or_insert(file.clone()).clone()),
    ];
    for (machine, change) in changes.into_iter().enumerate() {
        let proxy = Proxy::new(&server, move |call| match &*call.method {
            "GetActionResult" => {
                call.forward().edit(|it: &mut api::ActionResult| change(&mut it.output_files[0]))
            }
            _ => call.forward(),
        });
        (team.url, team.mode) = (proxy.url.clone(), "read");
        team.survives(team.build(&machine.to_string())).omits("remote hit");
    }
    assert!(!planted.exists());
    assert_eq!(team.list("one"), ["a.hip", "a.o"]);
}

/// One test, since a server needs some time to take in the compiler.
#[test]
fn an_operation_is_seen_through() {
    let server = casd();
    let mut team = Team::new(server.url(), "exec");
    team.builds("ann");
    let mut factors = 2..;
    let mut through = |team: &mut Team, rule: Box<dyn Fn(Call) -> Reply + Send + Sync>| {
        let proxy = without_entries(&server, rule);
        team.url = proxy.url.clone();
        team.edit(factors.next().unwrap());
        proxy
    };

    // A stream that breaks is joined again, and the job does not run twice.
    let rest = Mutex::new(None);
    let proxy = through(
        &mut team,
        Box::new(move |call| match &*call.method {
            "Execute" => {
                *rest.lock().unwrap() = Some(call.forward());
                waiting(api::execution_stage::Value::Executing).broken()
            }
            "WaitExecution"
                if call.request::<api::WaitExecutionRequest>().name == "operations/7" =>
            {
                rest.lock().unwrap().take().unwrap()
            }
            _ => call.forward(),
        }),
    );
    team.builds("ann").says("ran on a worker");
    assert_eq!([proxy.calls("Execute"), proxy.calls("WaitExecution")], [1, 1]);

    // The real server knows no such operation, as after a restart.
    let proxy = through(
        &mut team,
        Box::new(|call| match (&*call.method, call.turn) {
            ("Execute", 0) => waiting(api::execution_stage::Value::Executing),
            _ => call.forward(),
        }),
    );
    team.builds("ann").says("ran on a worker");
    assert_eq!([proxy.calls("Execute"), proxy.calls("WaitExecution")], [2, 1]);

    // Inputs are evicted just ahead of the job, and then its output just after it.
    for is_input in [true, false] {
        let store = server.path("store");
        let proxy = through(
            &mut team,
            Box::new(move |call| {
                let evict = || {
                    let is_small = |blob: &_| fs::metadata(blob).unwrap().len() < 20_000;
                    let small = blobs(store.clone()).into_iter().filter(is_small);
                    small.for_each(|blob| fs::remove_file(blob).unwrap());
                };
                let is_first_try = call.method == "Execute" && call.turn == 0;
                (is_first_try && is_input).then(evict);
                let reply = call.forward();
                (is_first_try && !is_input).then(evict);
                reply
            }),
        );
        team.line = "-O2 --offload-arch=gfx90a --cuda-device-only -c a.hip".into();
        team.builds("ann").says("ran on a worker");
        assert_eq!(proxy.calls("Execute"), 2);
    }

    let _proxy = through(
        &mut team,
        Box::new(|call| match &*call.method {
            "Execute" => {
                edit_result(call.forward(), |result| result.output_files[0].contents = vec![0; 9])
            }
            _ => call.forward(),
        }),
    );
    team.survives(team.build("ann")).says("damaged data").omits("ran on a worker");

    // The action has the user's timeout, and then none if that is above the server's limit.
    let timeouts = Arc::new(Mutex::new(Vec::new()));
    let (seen, store) = (Arc::clone(&timeouts), server.path("store"));
    let _proxy = through(
        &mut team,
        Box::new(move |call| {
            if call.method != "Execute" {
                return call.forward();
            }
            let hash = call.request::<api::ExecuteRequest>().action_digest.unwrap().hash;
            let action = fs::read(store.join("cas/objects").join(&hash[..2]).join(&hash[2..]));
            let timeout = api::Action::decode(&*action.unwrap()).unwrap().timeout;
            seen.lock().unwrap().push(timeout.map(|timeout| timeout.seconds));
            match timeout {
                Some(timeout) if timeout.seconds > 3600 => Reply::error(Code::InvalidArgument, ""),
                _ => call.forward(),
            }
        }),
    );
    team.builds("di").says("ran on a worker");
    team.edit(100);
    team.finishes(team.build("di").env("FATCC_REMOTE_TIMEOUT", "9999")).says("ran on a worker");
    assert_eq!(*timeouts.lock().unwrap(), [Some(900), Some(9999), None]);

    // The server goes silent in mid-job, which must not cost the job's whole timeout.
    let _proxy = through(
        &mut team,
        Box::new(|call| {
            if call.method == "Execute" || (call.method == "GetCapabilities" && call.turn > 0) {
                std::thread::sleep(Duration::from_secs(60));
            }
            call.forward()
        }),
    );
    team.survives(team.build("ann")).says("no answer in 10 s");

    // No worker has these properties, so the job stays in the queue until fatcc takes it back.
    let sent = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&sent);
    let proxy = through(
        &mut team,
        Box::new(move |call| match &*call.method {
            "Execute" | "WaitExecution" => {
                std::thread::sleep(Duration::from_secs(2 * u64::from(call.method != "Execute")));
                waiting(api::execution_stage::Value::Queued).broken()
            }
            _ => {
                seen.lock().unwrap().extend(call.messages.concat());
                call.forward()
            }
        }),
    );
    let build = team.build("ann").env("FATCC_REMOTE_PLATFORM", "pool=big,,fast,OSFamily=linux");
    team.survives(build.env("FATCC_REMOTE_QUEUE_TIMEOUT", "1")).says("no worker took a job in 1 s");
    assert_eq!(proxy.calls("CancelOperation"), 1);
    let properties = [("OSFamily", "linux"), ("pool", "big,fast")]
        .map(|(name, value)| api::platform::Property { name: name.into(), value: value.into() });
    let platform = api::Platform { properties: properties.into() }.encode_to_vec();
    assert!(memchr::memmem::find(&sent.lock().unwrap(), &platform).is_some());
}
