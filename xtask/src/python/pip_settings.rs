//! The user's pip settings, told to uv, which reads none of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Environment;
use super::script::{HELPER, Reply};
use super::uv_settings::{UvSettings, is_true};
use crate::base::text::join;
use crate::base::variables::variable;
use crate::base::{dirs, files, paths};
use crate::exec::Executor;
use crate::host;

/// Each row has a pip setting, uv's variable for it, and other variables that outrank it.
const TRANSLATIONS: &[(&str, &str, &[&str])] = &[
    ("find-links", "UV_FIND_LINKS", &[]),
    ("trusted-host", "UV_INSECURE_HOST", &[]),
    ("client-cert", "SSL_CLIENT_CERT", &[]),
    ("proxy", "HTTPS_PROXY", &["https_proxy"]),
    ("proxy", "HTTP_PROXY", &["http_proxy"]),
    ("timeout", "UV_HTTP_TIMEOUT", &[]),
];

pub struct PipSettings(BTreeMap<String, String>);

impl PipSettings {
    /// Reads pip's files in pip's order, and then its variables.
    pub fn read(exec: &Executor, environment: &Environment) -> Result<PipSettings> {
        let from_files = read_files(exec, environment)?;
        let from_variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.to_str()?.strip_prefix("PIP_")?.to_owned(), value.into_string().ok()?))
        });
        let pairs =
            from_files.into_iter().chain(from_variables.filter(|(_, value)| !value.is_empty()));
        Ok(PipSettings(pairs.map(|(name, value)| (key(&name), value)).collect()))
    }

    pub fn forbids_index(&self) -> bool {
        self.0.get("no-index").is_some_and(|value| is_true(value))
    }

    /// Finds the certificates that pip would trust, since uv trusts only those that it was built with.
    fn certificates(&self) -> Option<String> {
        let names = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"];
        let chosen = self.0.get("cert").cloned().or(names.into_iter().find_map(variable));
        let bundles = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
        let system = bundles.into_iter().find(|file| Path::new(file).is_file()).map(str::to_owned);
        chosen.or(system).filter(|file| variable("SSL_CERT_FILE").as_ref() != Some(file))
    }

    /// The user's own uv settings stand, but no index of pip's is lost to the public one, where anybody can
    /// take a private package's name.
    pub fn for_uv(&self, uv: &UvSettings) -> BTreeMap<&'static str, String> {
        let mut variables = BTreeMap::new();
        for (setting, name, others) in TRANSLATIONS {
            let is_unset = others.iter().chain([name]).all(|name| variable(name).is_none());
            if is_unset && let Some(value) = self.0.get(*setting) {
                variables.insert(*name, in_uvs_form(setting, value));
            }
        }
        variables.extend(self.certificates().map(|file| ("SSL_CERT_FILE", file)));
        let pips = |setting| in_uvs_form(setting, self.0.get(setting).map_or("", String::as_str));
        if uv.default_index.as_deref().is_none_or(is_public) {
            variables.insert("UV_DEFAULT_INDEX", pips("index-url"));
            // uv asks the indexes in UV_INDEX before all others.
            if uv.extra_indexes.iter().any(|index| is_public(index))
                && !is_public(&pips("index-url"))
            {
                let first = variable("UV_INDEX").into_iter().chain([pips("index-url")]);
                variables.insert("UV_INDEX", join(first, " ").trim().to_owned());
            }
        }
        let extras = pips("extra-index-url");
        if !extras.is_empty() {
            let all = variable("UV_EXTRA_INDEX_URL").into_iter().chain([extras]);
            variables.insert("UV_EXTRA_INDEX_URL", join(all, " "));
        }
        variables.retain(|_, value| !value.is_empty());
        let has_strategy = uv.has_index_strategy || variable("UV_INDEX_STRATEGY").is_some();
        if variables.contains_key("UV_EXTRA_INDEX_URL") && !has_strategy {
            // pip takes the best version from any index, and uv the first index that has the name.
            variables.insert("UV_INDEX_STRATEGY", "unsafe-best-match".to_owned());
        }
        variables
    }
}

fn is_public(index: &str) -> bool {
    index.split('/').nth(2).is_some_and(|host| ["pypi.org", "pypi.python.org"].contains(&host))
}

fn in_uvs_form(setting: &str, value: &str) -> String {
    let items = value.split_whitespace();
    // uv takes only whole seconds.
    if let ("timeout", Ok(seconds)) = (setting, value.trim().parse::<f64>()) {
        return seconds.ceil().max(1.0).to_string();
    }
    if setting != "find-links" {
        return join(items, " ");
    }
    // pip passes over a missing directory of wheels, and uv stops at one.
    join(items.filter(|item| item.contains("://") || Path::new(item).exists()), ",")
}

/// Lists pip's files from the lowest priority to the highest.
fn config_files(prefix: &Path) -> Vec<PathBuf> {
    let chosen = variable("PIP_CONFIG_FILE").map(PathBuf::from);
    if chosen.as_deref() == Some(Path::new("/dev/null")) {
        return Vec::new();
    }
    let shared = variable("XDG_CONFIG_DIRS").unwrap_or_else(|| "/etc/xdg".to_owned());
    let mut files: Vec<PathBuf> =
        std::env::split_paths(&shared).map(|dir| dir.join("pip/pip.conf")).collect();
    files.push("/etc/pip.conf".into());
    if !chosen.as_ref().is_some_and(|file| file.exists()) {
        files.push(paths::home().join(".pip/pip.conf"));
        // Unlike most programs, pip takes a relative path from this variable.
        let config = variable("XDG_CONFIG_HOME").map_or_else(dirs::config_home, PathBuf::from);
        files.push(config.join("pip/pip.conf"));
    }
    files.push(prefix.join("pip.conf"));
    files.extend(chosen);
    files
}

fn read_files(exec: &Executor, environment: &Environment) -> Result<Vec<(String, String)>> {
    let mut present = Vec::new();
    for file in config_files(&environment.prefix) {
        // Skipping an unreadable file could send private names to the public index.
        if files::read_text(&file)?.is_some() {
            present.push(file.to_string_lossy().into_owned());
        }
    }
    if present.is_empty() {
        return Ok(Vec::new());
    }
    // In a dry run the environment may not be made yet.
    let own = Some(environment.interpreter()).filter(|python| python.exists());
    let Some(python) = own.or_else(|| host::find("python3")) else {
        exec.report
            .note("not yet known: what pip's files say, since there is no Python to read them");
        return Ok(Vec::new());
    };
    let mut question = vec!["pip_settings"];
    question.extend(present.iter().map(String::as_str));
    match HELPER.ask(exec, environment.command(python), &question)? {
        Reply::Returned(pairs) => Ok(pairs),
        Reply::Raised(problem) => {
            fail!("pip's settings are not valid: {problem}"; "correct that file")
        }
    }
}

fn key(name: &str) -> String {
    match name.trim().trim_start_matches("--").to_lowercase().replace('_', "-") {
        name if name == "default-timeout" => "timeout".to_owned(),
        name => name,
    }
}
