//! The `_sync` warp functions, which ROCm 7 turns on: calls with a narrow mask, and a project's own stand-ins.

use std::collections::HashMap;

use anyhow::Result;

use super::declarations::{Cursor, TURNS_SYNC_OFF, is_name, is_sync_function};
use super::finding::{HeaderFinding, HeaderRule};
use super::source_file::{BuildSign, Platform, SourceFile};
use crate::base::annotation::Level;
use crate::diagnose::header_moves::Series;
use crate::tasks::headers::preprocessor::include::Include;
use crate::tasks::headers::preprocessor::scanner::{END, Token, words_in};

const FIRST_WITH_THEM: Series = Series(7, 0);
/// HIP's others are templates, beside which a project's own function may stand.
const NO_TEMPLATES: [&str; 2] = ["__syncwarp", "__activemask"];
const NARROW_TYPES: [&[u8]; 5] = [b"unsigned", b"int", b"uint", b"uint32_t", b"int32_t"];
const LONGEST_MASK: usize = 12;

pub fn check(file: &SourceFile) -> Result<Vec<HeaderFinding>> {
    let is_relevant = |word: &str| is_sync_function(word) || NO_TEMPLATES.contains(&word);
    if !Cursor::each(&file.tokens).any(|cursor| is_relevant(cursor.word())) {
        return Ok(Vec::new());
    }
    let is_for_hip = file.build.platform == Some(Platform::Hip) || speaks_of_hip(file);
    if file.build.platform == Some(Platform::Cuda) && !is_for_hip {
        return Ok(Vec::new());
    }
    let since = file.build.range.since(FIRST_WITH_THEM);
    // A macro or variable in scope is narrow if each of its declarations is, since a wide one may be ROCm's.
    let mut names: HashMap<&[u8], bool> = HashMap::new();
    let mut locals: Vec<(usize, &[u8])> = Vec::new();
    let (mut findings, mut depth, mut parentheses) = (Vec::new(), 0_usize, 0_usize);
    for cursor in Cursor::each(&file.tokens) {
        let (word, start) = (cursor.word(), cursor.tokens[cursor.at].start);
        let reach = file.reach_as_rocm(start);
        let broken = reach.taken & since;
        if broken == 0 {
            continue;
        }
        match word {
            "{" => depth += 1,
            "}" => {
                depth = depth.saturating_sub(1);
                while let Some((_, name)) = locals.pop_if(|(scope, _)| *scope > depth) {
                    names.remove(name);
                }
            }
            "(" => parentheses += 1,
            ")" => parentheses = parentheses.saturating_sub(1),
            _ if cursor.peek(-1) == b"define" => {
                let is_narrow = is_narrow(&cursor.tokens[cursor.at + 1..], &names);
                *names.entry(cursor.peek(0)).or_insert(true) &= is_narrow;
            }
            _ if cursor.peek(1) != b"(" && is_name(cursor.peek(0)) => {
                let Some(last_word) = cursor.declared_type() else { continue };
                let is_narrow = names.entry(cursor.peek(0)).or_insert_with(|| {
                    // A parameter belongs to the block that follows.
                    locals.push((depth + parentheses.min(1), cursor.peek(0)));
                    true
                });
                *is_narrow &= is_narrow_type(cursor, last_word);
            }
            _ if is_relevant(word) && !file.silence.covers(start..start) => {
                let Some(problem) = problem_at(cursor, depth, &names) else { continue };
                let Some(doubt) = doubt(file, is_for_hip, word, problem)? else { continue };
                let may_be_guarded = broken & !(reach.doubtful | reach.probed) == 0;
                let doubt =
                    if may_be_guarded { ", unless its condition rules that out" } else { doubt };
                let releases = file.build.range.describe(broken);
                let (message, cure) = match problem {
                    HeaderRule::NarrowMask => (
                        format!("{word} takes only a 64-bit mask on ROCm {releases}{doubt}"),
                        "give it an unsigned long long, such as ~0ull or __activemask()",
                    ),
                    _ => (
                        format!("HIP defines {word} itself on ROCm {releases}{doubt}"),
                        "define yours only if HIP_VERSION_MAJOR < 7",
                    ),
                };
                findings.push(HeaderFinding {
                    offset: start,
                    rule: problem,
                    level: if doubt.is_empty() { Level::Error } else { Level::Warning },
                    message,
                    cure: cure.to_owned(),
                    releases: file.build.range.series_in(broken),
                    fix: None,
                });
            }
            _ => {}
        }
    }
    Ok(findings)
}

/// `depth` counts the braces around the name. Inside a namespace or a class, it hides HIP's and does not collide.
fn problem_at(cursor: Cursor, depth: usize, names: &HashMap<&[u8], bool>) -> Option<HeaderRule> {
    let is_member = matches!(cursor.peek(-1), b"." | b"->")
        || (cursor.peek(-1) == b"::" && is_name(cursor.peek(-2)));
    if cursor.peek(1) != b"(" || is_member {
        return None;
    }
    let arguments = &cursor.tokens[cursor.at + 2..];
    if !cursor.is_declared() {
        return is_narrow(arguments, names).then_some(HeaderRule::NarrowMask);
    }
    let mut first = arguments.iter().take_while(|token| !matches!(token.text, b")" | b","));
    let needs_no_argument =
        matches!(cursor.peek(2), b")" | b"void") || first.any(|token| token.text == b"=");
    (depth == 0 && needs_no_argument && NO_TEMPLATES.contains(&cursor.word()))
        .then_some(HeaderRule::NewName)
}

/// Gives the words that make the finding a warning, which may be none. Gives `None` if it is no finding.
fn doubt(
    file: &SourceFile,
    is_for_hip: bool,
    word: &str,
    problem: HeaderRule,
) -> Result<Option<&'static str>> {
    let build = file.build;
    let is_macro = |name: &str| {
        anyhow::Ok(build.defines.contains_key(name) || (build.declares)(&format!("#{name}"))?)
    };
    let is_off = is_macro(TURNS_SYNC_OFF)? || (build.build_files_show)(BuildSign::TurnsSyncOff)?;
    let is_call = problem == HeaderRule::NarrowMask;
    Ok(if is_off || (is_call && is_macro(word)?) {
        None
    } else if (build.build_files_show)(BuildSign::MayTurnSyncOff)? {
        Some(", unless the build turns these functions off")
    } else if is_call && (build.declares)(word)? {
        Some(", unless this calls the project's own")
    } else if is_for_hip {
        Some("")
    } else {
        Some(", if this file is built for it")
    })
}

fn speaks_of_hip(file: &SourceFile) -> bool {
    file.directives.iter().any(|directive| match Include::of(directive) {
        Some(include) => include.name.starts_with("hip/"),
        None => {
            let is_of_hip = |word: &str| word.contains("HIP") || word.contains("ROCM");
            directive.is_condition() && words_in(&directive.words().1).any(is_of_hip)
        }
    })
}

fn is_narrow_type(cursor: Cursor, last_word: &[u8]) -> bool {
    NARROW_TYPES.contains(&last_word)
        && (1..=3).all(|back| cursor.peek(-back) != b"long")
        && cursor.peek(-1) != b"*"
}

/// Whether the expression at the start of `tokens` is made only of what has 32 bits or fewer.
fn is_narrow(tokens: &[Token], names: &HashMap<&[u8], bool>) -> bool {
    let (mut depth, mut has_value) = (0, false);
    for token in tokens.iter().take(LONGEST_MASK) {
        match token.text {
            b")" | b"," | END if depth == 0 => return has_value,
            b"(" => depth += 1,
            b")" => depth -= 1,
            b"~" | b"-" | b"<" | b">" | b"|" | b"&" | b"static_cast" => {}
            text if NARROW_TYPES.contains(&text) => {}
            text if is_narrow_number(text) || names.get(text) == Some(&true) => has_value = true,
            _ => return false,
        }
    }
    false
}

fn is_narrow_number(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_lowercase().replace('\'', "");
    match (text.strip_prefix("0x"), text.trim_end_matches('u')) {
        (Some(digits), _) => u32::from_str_radix(digits.trim_end_matches('u'), 16).is_ok(),
        // Without a suffix, a decimal number past 31 bits is a long.
        (None, digits) if digits == text => digits.parse::<i32>().is_ok(),
        (None, digits) => digits.parse::<u32>().is_ok(),
    }
}
