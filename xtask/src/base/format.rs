//! Numbers and tables for people to read.

use unicode_width::UnicodeWidthStr;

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
    let time = i64::try_from(seconds).ok().and_then(|it| jiff::Timestamp::from_second(it).ok());
    time.unwrap_or(jiff::Timestamp::MAX).strftime("%FT%TZ").to_string()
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
        rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        // `format!` panics on a width past 65535.
        let pad =
            |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.width());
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
    fn a_wide_character_takes_two_columns() {
        let rows = [["日本", "a"], ["b", "c"]].map(|row| row.map(str::to_owned).to_vec());
        assert_eq!(table(&rows), "日本  a\nb     c\n");
    }

    #[test]
    fn a_column_may_have_any_width() {
        let rows = [vec!["é".repeat(70_000), "b".to_owned()], vec![String::new(), "c".to_owned()]];
        assert!(table(&rows).lines().all(|line| line.chars().count() == 70_003));
    }
}
