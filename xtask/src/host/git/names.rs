//! The names of commits, as a user types them.

/// A bare name must never mean the clone's own HEAD, which is whatever was built last.
pub fn meanings_in_clone(name: &str) -> Vec<String> {
    let branch = name.strip_prefix("refs/heads/").or(name.strip_prefix("origin/")).unwrap_or(name);
    let mut meanings = vec![
        format!("refs/tags/{}", name.trim_start_matches("refs/tags/")),
        format!("refs/remotes/origin/{name}"),
        format!("refs/remotes/origin/{branch}"),
    ];
    meanings.dedup();
    if without_suffix(name).bytes().all(|byte| byte.is_ascii_hexdigit()) {
        meanings.push(name.to_owned());
    }
    meanings
}

pub fn is_full_hash(name: &str) -> bool {
    name.len() == 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Turns `develop~2` into `develop`.
pub fn without_suffix(name: &str) -> &str {
    name.split(['~', '^']).next().unwrap_or(name)
}

/// Returns the name itself, or the two ends of a range. An empty end means HEAD.
pub fn range_ends(name: &str) -> Vec<&str> {
    name.splitn(2, "..").map(|end| if end.is_empty() { "HEAD" } else { end }).collect()
}
