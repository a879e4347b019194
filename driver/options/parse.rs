//! Splits words into arguments by clang's rules.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail};

use super::args::{Arg, Args};
use super::table::{self, Kind, Opt};

/// Parses words in which response files are already expanded.
pub fn parse(mut argv: &[OsString]) -> Result<Args> {
    let mut args = Vec::new();
    let mut quiet = false;
    while let Some(word) = argv.first() {
        if word.is_empty() {
            argv = &argv[1..];
            continue;
        }
        let arg = with_inner_value(first_arg(argv)?, argv);
        argv = &argv[arg.typed.len()..];
        match arg.id() {
            Opt::StartIgnoreUnused => quiet = !arg.negated,
            Opt::EndOfOptions => args.extend(arg.values.iter().map(|word| Arg::input(word))),
            Opt::PreprocessorWords => args.extend(lift_dependency_options(Arg { quiet, ..arg })),
            _ => args.push(Arg { quiet, ..arg }),
        }
    }
    Ok(Args::from_iter(args))
}

/// The option inside `-Xarch_PASS OPTION`.
pub fn inner_option(arg: &Arg) -> Option<Arg> {
    let inner = arg.values.get(1..).filter(|_| arg.id() == Opt::ForPass)?;
    parse(inner).ok()?.into_vec().pop()
}

/// Takes `-Xarch_PASS OPTION -Xarch_PASS VALUE` as one argument. `argv` starts with `arg`'s words.
fn with_inner_value(mut arg: Arg, argv: &[OsString]) -> Arg {
    if let (Opt::ForPass, [pass, option, again, value, ..]) = (arg.id(), argv)
        && pass == again
        && first_arg(&[option.clone(), value.clone()]).is_ok_and(|inner| inner.typed.len() == 2)
    {
        arg.values.push(value.clone());
        arg.typed.extend([again.clone(), value.clone()]);
    }
    arg
}

/// Tries the longest spelling first, and a shorter one when its kind rejects the word.
fn first_arg(argv: &[OsString]) -> Result<Arg> {
    let word = argv[0].as_bytes();
    if word == b"-" || !word.starts_with(b"-") {
        return Ok(Arg::input(&argv[0]));
    }
    for found in table::matches(word) {
        let Some((mut values, separate)) = shape(found.spec.kind, &word[found.len..]) else {
            continue;
        };
        let separate = separate.unwrap_or(argv.len() - 1);
        let Some(typed) = argv.get(..=separate) else {
            let plural = if separate == 1 { "" } else { "s" };
            let option = argv[0].display();
            bail!("argument to '{option}' is missing (expected {separate} value{plural})");
        };
        values.extend(typed[1..].iter().cloned());
        values.extend(found.spec.alias_args.iter().map(OsString::from));
        return Ok(Arg { negated: found.negated, ..Arg::new(found.spec, values, typed.to_vec()) });
    }
    Ok(Arg::new(Opt::Unknown.spec(), Vec::new(), argv[..1].to_vec()))
}

/// The values in `rest`, which follows the spelling, and how many more words belong to the option
/// (`None` for all).
fn shape(kind: Kind, rest: &[u8]) -> Option<(Vec<OsString>, Option<usize>)> {
    let owned = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    Some(match (kind, rest) {
        (Kind::Flag | Kind::FlagOrEq, []) => (vec![], Some(0)),
        (Kind::Separate | Kind::JoinedOrSeparate | Kind::SeparateOrEq, []) => (vec![], Some(1)),
        (Kind::MultiArg(count), []) => (vec![], Some(count)),
        (Kind::RemainingArgs, []) => (vec![], None),
        (Kind::FlagOrEq | Kind::SeparateOrEq, [b'=', value @ ..]) => (vec![owned(value)], Some(0)),
        (Kind::Joined | Kind::JoinedOrSeparate, _) => (vec![owned(rest)], Some(0)),
        (Kind::JoinedAndSeparate, _) => (vec![owned(rest)], Some(1)),
        (Kind::RemainingArgsJoined, _) => (vec![owned(rest)], None),
        (Kind::CommaJoined, _) => {
            let pieces = rest.split(|&byte| byte == b',').filter(|piece| !piece.is_empty());
            (pieces.map(owned).collect(), Some(0))
        }
        _ => return None,
    })
}

/// fatcc writes depfiles itself, so it must see those asked for as `-Wp,-MD,FILE` or `-Wp,-MP`.
fn lift_dependency_options(arg: Arg) -> Vec<Arg> {
    let mut argv = arg.values.clone();
    let has_file = argv.get(1).is_some_and(|word| !word.as_bytes().starts_with(b"-"));
    if has_file && (argv[0] == "-MD" || argv[0] == "-MMD") {
        argv.insert(1, "-MF".into());
    }
    let is_lifted = |arg: &Arg| arg.id().spec().groups.contains(&"dependencies");
    let inner = parse(&argv).unwrap_or_default().into_vec();
    if !inner.is_empty() && inner.iter().all(is_lifted) { inner } else { vec![arg] }
}
