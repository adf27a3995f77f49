//! Numbers and tables for people to read.

use crate::base::text::join;

/// `3 files`, `1 file`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(seconds: f64) -> String {
    let whole = seconds as u64;
    match whole {
        0..60 => format!("{seconds:.1}s"),
        60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// Seconds since 1970, as `2026-01-31T12:00:00Z`.
pub fn date(seconds: u64) -> String {
    // SAFETY: zeros are a valid `tm`, and `gmtime_r` writes to nothing else.
    let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, .. } = unsafe {
        let mut parts = std::mem::zeroed();
        libc::gmtime_r(&(seconds as _), &mut parts);
        parts
    };
    let (year, month) = (i64::from(tm_year) + 1900, tm_mon + 1);
    format!("{year}-{month:02}-{tm_mday:02}T{tm_hour:02}:{tm_min:02}:{tm_sec:02}Z")
}

pub fn date_now() -> String {
    date(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())
}

pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog2().unwrap_or(0) {
        0..20 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        20..30 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

/// Left-aligned columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        // `format!` panics on a width past 65535.
        let pad = |(cell, width): (&String, &usize)| {
            cell.clone() + &" ".repeat(width - cell.chars().count())
        };
        let cells = row.iter().zip(&widths).map(pad);
        format!("{}\n", join(cells, "  ").trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_in_utc() {
        assert_eq!(date(1_709_251_199), "2024-02-29T23:59:59Z");
    }

    #[test]
    fn a_column_may_have_any_width() {
        let rows = [vec!["é".repeat(70_000), "b".to_owned()], vec![String::new(), "c".to_owned()]];
        assert!(table(&rows).lines().all(|line| line.chars().count() == 70_003));
    }
}
