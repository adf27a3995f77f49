//! Includes of headers that moved, came or went.

use std::collections::HashMap;

use anyhow::Result;

use super::finding::{Edit, Fix, HeaderFinding, HeaderRule};
use super::fix;
use super::source_file::{BuildSign, OwnHeader, SourceFile};
use crate::base::annotation::Level;
use crate::diagnose::header_moves::{Header, MoveKind};
use crate::tasks::headers::preprocessor::branches::{self, Reach};
use crate::tasks::headers::preprocessor::include::Include;
use crate::tasks::headers::releases::RocmSet;

pub fn check(file: &SourceFile) -> Result<Vec<HeaderFinding>> {
    let corrections = version_header_reaches(file);
    let mut findings = Vec::new();
    for (index, directive) in file.directives.iter().enumerate() {
        let Some(include) = Include::of(directive) else { continue };
        let Some(header) = Header::named(include.name) else { continue };
        let reach = *corrections.get(&index).unwrap_or(&file.reaches[index]);
        let broken =
            reach.taken & file.build.search_path.lacking(include.name, header, file.build.range);
        if broken == 0 || file.is_silenced(directive) {
            continue;
        }
        let own = (file.build.own_header)(&include)?;
        // These kinds of name need a `-I` of the project's choosing anyway, or name a copy that the project ships.
        let is_surely_own = own == OwnHeader::Elsewhere
            && matches!(
                header.moved.kind,
                MoveKind::Shared | MoveKind::Component | MoveKind::Added
            );
        if own == OwnHeader::Found || is_surely_own || is_searched_by_build(file, header)? {
            continue;
        }
        let mut finding = BrokenInclude { file, include, header, reach, broken, own }.finding();
        if reach.taken != file.reaches[index].taken {
            finding.message +=
                "; ROCM_VERSION_MAJOR is still undefined here, so its guard does not work";
        }
        findings.push(finding);
    }
    Ok(findings)
}

/// Whether the project's build files add the directory in which a flat name is still found.
fn is_searched_by_build(file: &SourceFile, Header { moved, is_old }: Header) -> Result<bool> {
    let Some(dir) = moved.new.strip_suffix(moved.old).and_then(|dir| dir.strip_suffix('/')) else {
        return Ok(false);
    };
    Ok(is_old && (file.build.build_files_show)(BuildSign::Searches(dir))?)
}

struct BrokenInclude<'a> {
    file: &'a SourceFile<'a>,
    include: Include<'a>,
    header: Header,
    reach: Reach,
    /// These releases reach the include and lack the header.
    broken: RocmSet,
    own: OwnHeader,
}

impl BrokenInclude<'_> {
    fn finding(&self) -> HeaderFinding {
        let (BrokenInclude { file, include, header, broken, .. }, moved) =
            (self, self.header.moved);
        let other = if header.is_old { moved.new } else { moved.old };
        let is_probed = moved.kind == MoveKind::Added && broken & !self.reach.probed == 0;
        let may_be_guarded = is_probed || file.may_be_guarded(self.reach, *broken, other);
        let may_be_anothers =
            self.own == OwnHeader::Elsewhere || (moved.kind == MoveKind::Shared && header.is_old);
        let doubt = match moved.kind {
            _ if may_be_guarded => ", unless its condition rules that out".to_owned(),
            _ if self.own == OwnHeader::Elsewhere => {
                ", unless it means this project's own header".to_owned()
            }
            _ if may_be_anothers => ", unless it means NCCL's header".to_owned(),
            MoveKind::Component => format!(" without an extra -I for {}", moved.component),
            MoveKind::Added if !file.build.is_oldest_stated => {
                ", if this project supports that".to_owned()
            }
            _ => String::new(),
        };
        let (cure, edit) = self.cure(other);
        let edit = if may_be_guarded { None } else { edit };
        let is_safe = !may_be_anothers && moved.kind != MoveKind::Removed;
        let fix = edit.map(|edit| Fix { edits: vec![edit], is_safe });
        let (name, range) = (include.spell(include.name), file.build.range);
        HeaderFinding {
            offset: include.directive.start,
            rule: if header.is_old { HeaderRule::OldPath } else { HeaderRule::NewPath },
            level: if doubt.is_empty() { Level::Error } else { Level::Warning },
            message: format!("{name} is not found on ROCm {}{doubt}", range.describe(*broken)),
            cure,
            releases: range.series_in(*broken),
            fix,
        }
    }

    fn cure(&self, other: &str) -> (String, Option<Edit>) {
        let (BrokenInclude { file, include, .. }, moved) = (self, self.header.moved);
        let since = moved.first_with_new;
        let has_new_everywhere = file.build.range.starts_at_or_after(since);
        match moved.kind {
            MoveKind::Private => {
                (format!("use HIP's public headers; the internal ones are in {other}"), None)
            }
            MoveKind::Added => {
                (format!("guard it with #if __has_include, or set min-rocm = {since}"), None)
            }
            _ if has_new_everywhere => (
                format!("include {}", include.spell(moved.new)),
                Some(fix::rename(include, moved.new)),
            ),
            MoveKind::Removed => {
                (format!("from {since} on, include {}", include.spell(moved.new)), None)
            }
            _ => {
                // Where two old names share a new one, the first lasted until the new one came.
                let fallback = Header::named(moved.new).map_or(moved.old, |new| new.moved.old);
                let cure = format!(
                    "choose with #if __has_include(<{}>), which ROCm has from {since}",
                    moved.new
                );
                (cure, Some(fix::guard(file.source, include, moved.new, fallback)))
            }
        }
    }
}

/// Corrects the state at each include of `rocm_version.h`, by its index. `ROCM_VERSION_MAJOR` cannot guard
/// the header that defines it, so the file is traced again without that macro.
fn version_header_reaches(file: &SourceFile) -> HashMap<usize, Reach> {
    let SourceFile { directives, reaches, build, .. } = file;
    let is_version_header = |index: &usize| {
        Include::of(&directives[*index])
            .is_some_and(|include| include.name.ends_with("rocm_version.h"))
    };
    let includes: Vec<usize> = (0..directives.len()).filter(is_version_header).collect();
    let Some(&last) = includes.last() else { return HashMap::new() };
    // Once no release is left for a later branch, each has had its include.
    let included_at = includes.iter().copied().find(|at| reaches[*at].left == 0).unwrap_or(last);
    // The trace fails only at a condition that is too deep and that the first trace did not reach.
    let traced = branches::trace(&directives[..=last], build.range, build.defines, included_at);
    traced.iter().flat_map(|traced| includes.iter().map(|index| (*index, traced[*index]))).collect()
}
