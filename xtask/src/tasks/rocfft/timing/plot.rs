//! The page's two pictures, as SVG.

use std::ops::RangeInclusive;

use super::comparison::{Comparison, Finding};
use super::results::change;
use super::statistics::{median, quantile};
use super::verdict::Verdict;
use crate::report::markup::escape;

/// The changes, in percent, at which a line may be drawn.
const MARKS: [f64; 21] = [
    -99.0, -90.0, -75.0, -50.0, -30.0, -20.0, -10.0, -5.0, -2.0, -1.0, 0.0, 1.0, 2.0, 5.0, 10.0,
    20.0, 50.0, 100.0, 300.0, 900.0, 9900.0,
];
const LINE_HEIGHT: f64 = 18.0;

/// From values to pixels.
struct Axis {
    least: f64,
    most: f64,
    pixels: RangeInclusive<f64>,
}

impl Axis {
    fn over(values: impl IntoIterator<Item = f64>, pixels: RangeInclusive<f64>) -> Axis {
        let widen = |(least, most): (f64, f64), value| (least.min(value), most.max(value));
        let (least, most) = values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen);
        let margin = 0.04 * (most - least).max(1e-9);
        Axis { least: least - margin, most: most + margin, pixels }
    }

    fn at(&self, value: f64) -> f64 {
        let share = (value - self.least) / (self.most - self.least);
        (10.0 * (self.pixels.start() + share * (self.pixels.end() - self.pixels.start()))).round()
            / 10.0
    }

    fn holds(&self, value: f64) -> bool {
        (self.least..=self.most).contains(&value)
    }
}

/// Twice the time lies as far above zero as half the time lies below.
fn height(percent: f64) -> f64 {
    (percent / 100.0).ln_1p()
}

pub fn change_against_size(comparison: &Comparison) -> String {
    let mut timed: Vec<&Finding> =
        comparison.problems.iter().filter(|finding| finding.change.is_some()).collect();
    if timed.is_empty() {
        return String::new();
    }
    // The changed ones are drawn last, on top.
    timed.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    let (size, band) = (
        |finding: &Finding| finding.problem.elements().log2(),
        height(comparison.threshold_percent),
    );
    let x = Axis::over(
        timed.iter().flat_map(|it| [size(it).floor(), size(it).floor() + 1.0]),
        60.0..=990.0,
    );
    let y = Axis::over(
        timed.iter().map(|it| height(it.percent())).chain([-2.0 * band, 2.0 * band]),
        300.0..=10.0,
    );
    let mut svg = format!(
        "<svg viewBox=\"0 0 1000 345\" role=\"img\" aria-label=\"Change in time against size\">\n\
         <rect x=\"60\" width=\"930\" y=\"{}\" height=\"{:.1}\" fill=\"#8882\"/>\n\
         <text x=\"525\" y=\"340\" text-anchor=\"middle\">Elements, with the batch. The band is the threshold.</text>\n",
        y.at(band),
        y.at(-band) - y.at(band)
    );
    svg += &grid(&x, &y);
    for finding in timed {
        let (word, radius) =
            (finding.verdict.word(), if finding.verdict == Verdict::Same { 2.5 } else { 4.0 });
        svg += &format!(
            "<circle class=\"{word}\" cx=\"{}\" cy=\"{}\" r=\"{radius}\"><title>{}: {word}, {}</title></circle>\n",
            x.at(size(finding)),
            y.at(height(finding.percent())),
            escape(&finding.token),
            change(finding)
        );
    }
    svg + "</svg>\n"
}

fn grid(x: &Axis, y: &Axis) -> String {
    let mut marks: Vec<f64> = MARKS.into_iter().filter(|mark| y.holds(height(*mark))).collect();
    marks.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    let (mut svg, mut drawn) = (String::new(), Vec::new());
    for mark in marks {
        let at = y.at(height(mark));
        if drawn.iter().all(|other: &f64| (at - other).abs() > LINE_HEIGHT) {
            drawn.push(at);
            svg += &format!(
                "<path class=\"grid\" d=\"M60 {at}H990\"/><text x=\"54\" y=\"{at}\" dy=\"4\" text-anchor=\"end\">{mark:+}%</text>\n"
            );
        }
    }
    let step = ((x.most - x.least) / 16.0).ceil() as usize;
    for power in (x.least.ceil() as i32..=x.most.floor() as i32).step_by(step.max(1)) {
        let at = x.at(power.into());
        svg += &format!(
            "<path class=\"grid\" d=\"M{at} 10V300\"/><text x=\"{at}\" y=\"320\" text-anchor=\"middle\">2\
             <tspan dy=\"-5\" font-size=\"10\">{power}</tspan></text>\n"
        );
    }
    svg
}

/// The base's times above the new build's, on one scale.
pub fn distributions(finding: &Finding) -> String {
    if finding.change.is_none() {
        return String::new();
    }
    let spreads = finding
        .samples()
        .map(|times| [0.05, 0.25, 0.75, 0.95].map(|share| quantile(&times, share)));
    let x = Axis::over(spreads.concat(), 40.0..=320.0);
    let mut svg = "<svg width=\"320\" height=\"44\">".to_owned();
    for (is_new, spread) in [false, true].into_iter().zip(spreads) {
        let (name, class, y) =
            if is_new { ("new", finding.verdict.word(), 33) } else { ("base", "same", 11) };
        let [least, lower, upper, most] = spread.map(|time| x.at(time));
        let medians =
            finding.runs.iter().map(|run| median(if is_new { &run.new } else { &run.base }));
        let ticks = medians
            .filter(|time| x.holds(*time))
            .map(|time| format!("M{} {}v16", x.at(time), y - 8));
        svg += &format!(
            "<text y=\"{y}\" dy=\"4\">{name}</text><g class=\"{class}\" stroke=\"currentColor\">\
             <path d=\"M{least} {y}H{most}{}\"/><path d=\"M{lower} {y}H{upper}\" stroke-width=\"10\" opacity=\".5\"/></g>",
            ticks.collect::<String>()
        );
    }
    svg + "</svg>"
}
