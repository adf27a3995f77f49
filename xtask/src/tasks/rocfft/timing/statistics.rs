//! Medians, and Student's t for a trimmed mean (Tukey and McLaughlin, 1963).

use std::f64::consts::FRAC_PI_2;

/// One in this many values is left out at each end, so that a disturbed run does not count.
const TRIMMED: usize = 5;

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Returns NaN if there are no values.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let sorted = sorted(values);
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let at = share * last as f64;
    let (below, above) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
    below + (above - below) * at.fract()
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// A trimmed mean, and how well it is known.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    error: f64,
    freedom: usize,
}

impl Estimate {
    /// `values` must hold at least two.
    pub fn of(values: &[f64]) -> Estimate {
        let (all, cut) = (sorted(values), values.len() / TRIMMED);
        let kept = &all[cut..all.len() - cut];
        let pulled_in: Vec<f64> =
            all.iter().map(|value| value.max(kept[0]).min(kept[kept.len() - 1])).collect();
        let (centre, count) = (mean(&pulled_in), all.len() as f64);
        let squares: f64 = pulled_in.iter().map(|value| (value - centre).powi(2)).sum();
        Estimate {
            value: mean(kept),
            error: (squares / (count - 1.0) * count).sqrt() / kept.len() as f64,
            freedom: kept.len() - 1,
        }
    }

    /// The two-sided p-value of the true value being `supposed`.
    pub fn p_value(&self, supposed: f64) -> f64 {
        // `atan2` also copes with no spread at all, which a coarse timer can give.
        let scale = self.error * (self.freedom as f64).sqrt();
        tails((self.value - supposed).abs().atan2(scale), self.freedom)
    }

    /// Returns the 95% confidence interval.
    pub fn interval(&self) -> [f64; 2] {
        let (mut low, mut high) = (0.0, FRAC_PI_2);
        for _ in 0..50 {
            let middle = (low + high) / 2.0;
            if tails(middle, self.freedom) > 0.05 { low = middle } else { high = middle }
        }
        let reach = low.tan() * (self.freedom as f64).sqrt() * self.error;
        [self.value - reach, self.value + reach]
    }
}

/// The chance that |t| exceeds `tan(angle) * sqrt(freedom)` (Abramowitz and Stegun, 26.7.3 and 26.7.4).
fn tails(angle: f64, freedom: usize) -> f64 {
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { angle.cos() } else { 1.0 });
    for power in (freedom % 2..freedom - 1).step_by(2) {
        sum += term;
        term *= angle.cos().powi(2) * (power + 1) as f64 / (power + 2) as f64;
    }
    let inside = if is_odd { (angle + angle.sin() * sum) / FRAC_PI_2 } else { angle.sin() * sum };
    (1.0 - inside).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tails_are_those_of_scipy() {
        // `2 * scipy.stats.t.sf(t, freedom)`
        for (t, freedom, expected) in [
            (0.5, 1, 0.704832765),
            (3.0, 2, 0.0954659663),
            (3.182, 3, 0.0500171365),
            (60.0, 3, 1.01995937e-5),
            (12.0, 7, 6.35831038e-6),
            (2.0, 8, 0.080516238),
            (7.5, 15, 1.88885386e-6),
            (5.5, 29, 6.32692053e-6),
        ] {
            let p = tails(f64::atan2(t, (freedom as f64).sqrt()), freedom);
            assert!((p / expected - 1.0).abs() < 1e-6, "t {t} with {freedom}: {p}");
        }
    }

    #[test]
    fn one_wild_value_in_six_moves_nothing() {
        let [wild, wilder] =
            [9.0, 900.0].map(|last| Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0, last]));
        assert_eq!((wild.value, wild.interval()), (3.5, wilder.interval()));
    }

    #[test]
    fn equal_values_are_certain() {
        let estimate = Estimate::of(&[0.25; 6]);
        assert_eq!((estimate.p_value(0.25), estimate.interval()), (1.0, [0.25; 2]));
        assert!(estimate.p_value(0.0) < 1e-12);
    }

    #[test]
    fn a_quantile_lies_between_its_neighbours() {
        assert_eq!(median(&[4.0, 1.0, 3.0, 2.0]), 2.5);
        assert_eq!([0.0, 0.25, 1.0].map(|share| quantile(&[3.0, 1.0], share)), [1.0, 1.5, 3.0]);
    }
}
