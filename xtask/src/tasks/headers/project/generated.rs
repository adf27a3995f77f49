//! The headers that a build file generates.

use crate::diagnose::header_moves::MOVES;
use crate::tasks::headers::language::Language;
use crate::tasks::headers::rules::build_files::without_comments;

/// Each path is returned without any variable at its start.
pub fn generated_files(source: &[u8], language: Language) -> Vec<String> {
    let code = without_comments(source, language);
    let code = String::from_utf8_lossy(&code);
    let paths = if language == Language::Make { make_targets(&code) } else { cmake_outputs(&code) };
    let mut files = Vec::new();
    for path in paths.into_iter().filter(|path| path.ends_with(".h") || path.ends_with(".hpp")) {
        let end = path.rsplit(['}', ')']).next().unwrap_or(path);
        if end.starts_with(['-', '_']) {
            // `${PROJECT_NAME}-export.h` may be any header that ends so.
            let fitting = MOVES.iter().filter(|moved| moved.old.ends_with(end));
            files.extend(fitting.map(|moved| moved.new.to_owned()));
        } else {
            files.push(end.trim_start_matches('/').to_owned());
        }
    }
    files
}

fn make_targets(code: &str) -> Vec<&str> {
    let rules = code.lines().filter_map(|line| line.split_once(':'));
    let rules =
        rules.filter(|(targets, rest)| !targets.starts_with('\t') && !rest.starts_with('='));
    rules.flat_map(|(targets, _)| targets.split(' ')).collect()
}

fn cmake_outputs(code: &str) -> Vec<&str> {
    const WRITING: [&str; 4] = ["WRITE", "GENERATE", "CONFIGURE", "CREATE_LINK"];
    let mut files = Vec::new();
    for call in code.split(')') {
        let Some((command, arguments)) = call.split_once('(') else { continue };
        let command = command.trim().to_lowercase();
        let arguments: Vec<&str> =
            arguments.split([' ', '\t', '\r', '\n', '"']).filter(|word| !word.is_empty()).collect();
        let outputs = match command.as_str() {
            "file" if !arguments.first().is_some_and(|verb| WRITING.contains(verb)) => continue,
            // Its first argument is its input, which may be ROCm's header.
            "configure_file" => arguments.get(1..).unwrap_or_default(),
            "generate_export_header" | "add_custom_command" | "file" => &arguments,
            _ => continue,
        };
        files.extend(outputs);
    }
    files
}
