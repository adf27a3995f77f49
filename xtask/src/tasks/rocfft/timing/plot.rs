//! The page's two pictures, as SVG.

use std::ops::RangeInclusive;

use maud::{Markup, html};

use super::comparison::{Comparison, ProblemResult};
use super::results::change;
use super::statistics::{median, quantile};
use super::verdict::SpeedVerdict;
use crate::base::text::join;

/// The changes, in percent, at which a line may be drawn.
const MARKS: [f64; 21] = [
    -99.0, -90.0, -75.0, -50.0, -30.0, -20.0, -10.0, -5.0, -2.0, -1.0, 0.0, 1.0, 2.0, 5.0, 10.0,
    20.0, 50.0, 100.0, 300.0, 900.0, 9900.0,
];
const LINE_HEIGHT: f64 = 18.0;

/// An axis maps values to pixels.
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

pub fn change_against_size(comparison: &Comparison) -> Markup {
    let mut timed: Vec<&ProblemResult> =
        comparison.problems.iter().filter(|result| result.change.is_some()).collect();
    if timed.is_empty() {
        return Markup::default();
    }
    // The changed ones are drawn last, on top.
    timed.sort_by_key(|result| std::cmp::Reverse(result.verdict));
    let size = |result: &ProblemResult| result.problem.elements().log2();
    let band = height(comparison.threshold_percent);
    let x = Axis::over(
        timed.iter().flat_map(|it| [size(it).floor(), size(it).floor() + 1.0]),
        60.0..=990.0,
    );
    let y = Axis::over(
        timed.iter().map(|it| height(it.percent())).chain([-2.0 * band, 2.0 * band]),
        300.0..=10.0,
    );
    html! {
        svg viewBox="0 0 1000 345" role="img" aria-label="Change in time against size" {
            rect x="60" width="930" y=(y.at(band)) fill="#8882"
                height=(format!("{:.1}", y.at(-band) - y.at(band))) {}
            text x="525" y="340" text-anchor="middle" {
                "Elements, with the batch. The band is the threshold."
            }
            (grid(&x, &y))
            @for result in timed {
                @let word = result.verdict.word();
                circle class=(word) cx=(x.at(size(result))) cy=(y.at(height(result.percent())))
                    r=(if result.verdict == SpeedVerdict::Same { "2.5" } else { "4" }) {
                    title { (result.token) ": " (word) ", " (change(result)) }
                }
            }
        }
    }
}

fn grid(x: &Axis, y: &Axis) -> Markup {
    let mut marks: Vec<f64> = MARKS.into_iter().filter(|mark| y.holds(height(*mark))).collect();
    marks.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    let mut lines: Vec<(f64, f64)> = Vec::new();
    for mark in marks {
        let at = y.at(height(mark));
        if lines.iter().all(|(_, other)| (at - other).abs() > LINE_HEIGHT) {
            lines.push((mark, at));
        }
    }
    let step = ((x.most - x.least) / 16.0).ceil() as usize;
    html! {
        @for (mark, at) in lines {
            path.grid d={ "M60 " (at) "H990" } {}
            text x="54" y=(at) dy="4" text-anchor="end" { (format!("{mark:+}%")) }
        }
        @for power in (x.least.ceil() as i32..=x.most.floor() as i32).step_by(step.max(1)) {
            @let at = x.at(power.into());
            path.grid d={ "M" (at) " 10V300" } {}
            text x=(at) y="320" text-anchor="middle" { "2" tspan dy="-5" font-size="10" { (power) } }
        }
    }
}

/// The base's times above the new build's, on one scale.
pub fn distributions(result: &ProblemResult) -> Markup {
    if result.change.is_none() {
        return Markup::default();
    }
    let spreads =
        result.samples().map(|times| [0.05, 0.25, 0.75, 0.95].map(|share| quantile(&times, share)));
    let x = Axis::over(spreads.concat(), 40.0..=320.0);
    let row = |is_new: bool| {
        let (name, class, y) =
            if is_new { ("new", result.verdict.word(), 33) } else { ("base", "same", 11) };
        let [least, lower, upper, most] = spreads[usize::from(is_new)].map(|time| x.at(time));
        let medians =
            result.runs.iter().map(|run| median(if is_new { &run.new } else { &run.base }));
        let ticks = medians
            .filter(|time| x.holds(*time))
            .map(|time| format!("M{} {}v16", x.at(time), y - 8));
        html! {
            text y=(y) dy="4" { (name) }
            g class=(class) stroke="currentColor" {
                path d=(format!("M{least} {y}H{most}{}", join(ticks, ""))) {}
                path d=(format!("M{lower} {y}H{upper}")) stroke-width="10" opacity=".5" {}
            }
        }
    };
    html! { svg width="320" height="44" { (row(false)) (row(true)) } }
}
