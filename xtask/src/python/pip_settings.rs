//! The user's pip settings, told to uv, which reads none of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::variables::variable;
use crate::base::{dirs, files, paths};

/// A pip setting, the variable that tells uv the same, and the user's own variables that outrank it.
const TRANSLATIONS: &[(&str, &str, &[&str])] = &[
    ("index-url", "UV_DEFAULT_INDEX", &["UV_INDEX_URL"]),
    ("extra-index-url", "UV_EXTRA_INDEX_URL", &["UV_INDEX"]),
    ("find-links", "UV_FIND_LINKS", &[]),
    ("trusted-host", "UV_INSECURE_HOST", &[]),
    ("client-cert", "SSL_CLIENT_CERT", &[]),
    ("proxy", "HTTPS_PROXY", &["https_proxy"]),
    ("proxy", "HTTP_PROXY", &["http_proxy"]),
    ("timeout", "UV_HTTP_TIMEOUT", &[]),
];

pub struct PipSettings(BTreeMap<String, String>);

impl PipSettings {
    /// From pip's files, in pip's order, and then its variables.
    pub fn read(prefix: &Path) -> PipSettings {
        let chosen = variable("PIP_CONFIG_FILE").map(PathBuf::from);
        let shared = variable("XDG_CONFIG_DIRS").unwrap_or_else(|| "/etc/xdg".to_owned());
        let mut files: Vec<PathBuf> =
            std::env::split_paths(&shared).map(|dir| dir.join("pip/pip.conf")).collect();
        files.push("/etc/pip.conf".into());
        if !chosen.as_ref().is_some_and(|file| file.exists()) {
            let config = dirs::config_home();
            files.extend([paths::home().join(".pip/pip.conf"), config.join("pip/pip.conf")]);
        }
        files.push(prefix.join("pip.conf"));
        files.extend(chosen.clone());
        files.retain(|_| chosen.as_deref() != Some("/dev/null".as_ref()));

        let texts: Vec<String> = files.iter().map(files::text_of).collect();
        let mut settings: BTreeMap<_, _> = ["global", "install"]
            .iter()
            .flat_map(|name| texts.iter().flat_map(|text| section(text, name)))
            .collect();
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((key(name.to_str()?.strip_prefix("PIP_")?), value.into_string().ok()?))
        });
        settings.extend(variables.filter(|(_, value)| !value.is_empty()));
        PipSettings(settings)
    }

    pub fn forbids_index(&self) -> bool {
        self.0.get("no-index").is_some_and(|value| {
            ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
        })
    }

    /// What pip would trust. Left alone, uv trusts only the roots that it was built with.
    fn certificates(&self) -> Option<String> {
        let inherited = || {
            ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"].into_iter().find_map(variable)
        };
        let bundles = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
        let system =
            || bundles.into_iter().find(|file| Path::new(file).is_file()).map(str::to_owned);
        self.0
            .get("cert")
            .cloned()
            .or_else(inherited)
            .or_else(system)
            .filter(|file| variable("SSL_CERT_FILE").as_ref() != Some(file))
    }

    pub fn for_uv(&self) -> BTreeMap<&'static str, String> {
        let mut variables = BTreeMap::new();
        for (setting, name, others) in TRANSLATIONS {
            let is_unset = others.iter().chain([name]).all(|name| variable(name).is_none());
            if let Some(value) = self.0.get(*setting).cloned().filter(|_| is_unset) {
                // pip passes over a missing directory of wheels, and uv stops at one.
                let is_usable = |item: &&str| {
                    *setting != "find-links" || item.contains("://") || Path::new(item).exists()
                };
                let separator = if *setting == "find-links" { "," } else { " " };
                variables.insert(
                    *name,
                    crate::base::text::join(value.split_whitespace().filter(is_usable), separator),
                );
            }
        }
        variables.extend(self.certificates().map(|file| ("SSL_CERT_FILE", file)));
        // A variable would outrank the index that the user gave uv in its own file.
        let uv_files = [dirs::config_home().join("uv/uv.toml"), "/etc/uv/uv.toml".into()];
        let has_own_index = uv_files.iter().any(|file| files::text_of(file).contains("index"));
        variables
            .retain(|name, value| !(value.is_empty() || has_own_index && name.contains("INDEX")));
        if variables.contains_key("UV_EXTRA_INDEX_URL") && variable("UV_INDEX_STRATEGY").is_none() {
            // pip takes the best version from any index, and uv the first index that has the name.
            variables.insert("UV_INDEX_STRATEGY", "unsafe-best-match".to_owned());
        }
        variables
    }
}

fn key(name: &str) -> String {
    match name.trim().trim_start_matches("--").to_lowercase().replace('_', "-") {
        name if name == "default-timeout" => "timeout".to_owned(),
        name => name,
    }
}

fn section(text: &str, wanted: &str) -> Vec<(String, String)> {
    let mut settings: Vec<(String, String)> = Vec::new();
    let mut is_wanted = false;
    let mut key_indent = None;
    for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some(last) =
            settings.last_mut().filter(|_| key_indent.is_some_and(|of_key| indent > of_key))
        {
            last.1 = format!("{} {content}", last.1).trim().to_owned();
        } else if let Some(name) = content.strip_prefix('[') {
            (is_wanted, key_indent) = (name.trim_end_matches(']') == wanted, None);
        } else if let Some((name, value)) = content.split_once(['=', ':']).filter(|_| is_wanted) {
            settings.push((key(name), value.trim().to_owned()));
            key_indent = Some(indent);
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_blank_lines_and_line_ends_change_nothing() {
        for noise in crate::base::random::texts(&["\n", "\r", "\r\n", "# a = b\n", "  ; c\n"], 3) {
            let lines = [
                "[global]\r\n",
                "Index_URL: http://a/b?c=d\n",
                "find-links =\n",
                "  /x\n",
                "\t/y\n",
                "[list]\n",
                "cert = no\n",
            ];
            let expected = [("index-url", "http://a/b?c=d"), ("find-links", "/x /y")]
                .map(|(name, value)| (name.to_owned(), value.to_owned()));
            assert_eq!(section(&lines.join(&noise), "global"), expected);
        }
    }
}
