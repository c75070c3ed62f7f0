//! Resolves a name as users write it. `get` and `configure` both use these rules.

use crate::error::LookupError;
use std::panic::Location;

/// A breaker's whole name, and where it is declared or built.
pub type Candidate<'a> = (&'a str, &'static Location<'static>);

/// Finds the one whole name that `wanted` stands for. Several breakers may have that name.
///
/// A whole name wins over the end of a path, and the exact letter case wins over any other.
pub fn resolve<'a>(candidates: &[Candidate<'a>], wanted: &str) -> Result<&'a str, LookupError> {
    let (trimmed, lower) = (wanted.trim(), wanted.trim().to_lowercase());
    let path_ends_with =
        |name: &str, end: &str| name.strip_suffix(end).is_some_and(|start| start.ends_with("::"));
    let rules: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == wanted,
        &|name| name.to_lowercase() == lower,
        &|name| path_ends_with(name, trimmed),
        &|name| path_ends_with(&name.to_lowercase(), &lower),
    ];
    for rule in rules {
        let found: Vec<Candidate> =
            candidates.iter().copied().filter(|(name, _)| rule(name)).collect();
        match found.first() {
            Some((first, _)) if found.iter().all(|(name, _)| name == first) => return Ok(first),
            Some(_) => return Err(ambiguous(wanted, found)),
            None => {}
        }
    }
    Err(unknown(wanted, candidates))
}

pub fn ambiguous<'a>(wanted: &str, found: impl IntoIterator<Item = Candidate<'a>>) -> LookupError {
    let describe = |(name, location): Candidate| format!("`{}` at {location}", name.escape_debug());
    LookupError::Ambiguous {
        wanted: wanted.to_owned(),
        rivals: found.into_iter().map(describe).collect(),
    }
}

fn unknown(wanted: &str, candidates: &[Candidate]) -> LookupError {
    let is_near = |name: &&str| {
        let path_ends = name.match_indices("::").map(|(index, _)| &name[index + 2..]);
        !breaker_options::nearest(wanted.trim(), path_ends.chain([*name])).is_empty()
    };
    let names = candidates.iter().map(|(name, _)| *name);
    let mut near: Vec<String> = names.filter(is_near).map(str::to_owned).collect();
    near.sort();
    near.dedup();
    LookupError::Unknown { wanted: wanted.to_owned(), near }
}
