//! One transform to time, as rocFFT's tokens name it.

use std::fmt;
use std::str::FromStr;

use crate::base::text::join;

const FORM: &str = "a token reads like complex_forward_len_64_64_single_ip_batch_1";
/// The words of a layout, as the benchmark programs spell them. They silently stop reading at any other word.
const LAYOUT_WORDS: &str = "istride ostride idist odist ioffset ooffset CI CP R HI HP UN CB scale multiGPU \
    ifield ofield brick lower upper stride rank dev";
const LAYOUT_STARTS: [&str; 2] = ["istride", "ifield"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub is_real: bool,
    pub is_forward: bool,
    pub lengths: Vec<u64>,
    pub precision: &'static str,
    pub is_in_place: bool,
    pub batch: u64,
    /// The words after the batch: strides, array types and so on. With none, the program chooses.
    pub layout: Vec<String>,
}

impl Problem {
    /// Whether the two differ at most in their layout.
    pub fn has_shape_of(&self, other: &Problem) -> bool {
        Problem { layout: other.layout.clone(), ..self.clone() } == *other
    }

    /// Whether the layout has parts that `dyna-rocfft-bench` would silently leave out of its plan.
    pub fn is_unsupported_by_dyna(&self) -> bool {
        self.layout
            .iter()
            .any(|word| ["ifield", "ofield", "CB", "scale", "multiGPU"].contains(&word.as_str()))
    }

    pub fn elements(&self) -> f64 {
        self.lengths.iter().chain([&self.batch]).map(|size| *size as f64).product()
    }

    /// `rocfft-perf` reads the kind of transform from the name of a data file.
    pub fn tag(&self) -> String {
        format!(
            "problems_{}D_{}_{}_{}_{}",
            self.lengths.len(),
            self.precision,
            if self.is_forward { "forward" } else { "backward" },
            if self.is_real { "real" } else { "complex" },
            if self.is_in_place { "in-place" } else { "out-of-place" }
        )
    }
}

impl FromStr for Problem {
    type Err = String;

    /// The benchmark programs read an unknown word as the opposite choice, so every word is checked here.
    fn from_str(token: &str) -> Result<Problem, String> {
        let mut words = token.trim().split('_').peekable();
        let is_real = one_of(words.next(), &["complex", "real"])? == "real";
        let is_forward = one_of(words.next(), &["forward", "inverse"])? == "forward";
        one_of(words.next(), &["len"])?;
        let mut lengths = vec![size(words.next())?];
        while let Some(word) = words.next_if(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        {
            lengths.push(size(Some(word))?);
        }
        if lengths.len() > 3 {
            return Err(format!("rocFFT has at most 3 dimensions; {FORM}"));
        }
        let precision = one_of(words.next(), &["half", "single", "double"])?;
        let is_in_place = one_of(words.next(), &["ip", "op"])? == "ip";
        one_of(words.next(), &["batch"])?;
        let batch = size(words.next())?;
        if words.peek().is_some() {
            one_of(words.peek().copied(), &LAYOUT_STARTS)?;
        }
        let layout = words.map(layout_word).collect::<Result<_, _>>()?;
        Ok(Problem { is_real, is_forward, lengths, precision, is_in_place, batch, layout })
    }
}

fn one_of(word: Option<&str>, choices: &[&'static str]) -> Result<&'static str, String> {
    let known =
        choices.iter().find(|choice| word.is_some_and(|word| word.eq_ignore_ascii_case(choice)));
    known.copied().ok_or_else(|| misplaced(word, &choices.join(" or ")))
}

fn size(word: Option<&str>) -> Result<u64, String> {
    let size = word.and_then(|word| word.parse().ok());
    size.filter(|size| *size > 0).ok_or_else(|| misplaced(word, "a number above zero"))
}

fn layout_word(word: &str) -> Result<String, String> {
    if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(word.to_owned());
    }
    let known = LAYOUT_WORDS.split(' ').find(|known| known.eq_ignore_ascii_case(word));
    known.map(str::to_owned).ok_or_else(|| misplaced(Some(word), "a word of a layout, or a number"))
}

fn misplaced(word: Option<&str>, wanted: &str) -> String {
    match word {
        Some(word) => format!("it has {word:.40?} in place of {wanted}; {FORM}"),
        None => format!("it ends before {wanted}; {FORM}"),
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}_{}_len_{}_{}_{}_batch_{}",
            if self.is_real { "real" } else { "complex" },
            if self.is_forward { "forward" } else { "inverse" },
            join(&self.lengths, "_"),
            self.precision,
            if self.is_in_place { "ip" } else { "op" },
            self.batch
        )?;
        self.layout.iter().try_for_each(|word| write!(f, "_{word}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    const WHOLE: &str = "real_inverse_len_8_6_double_op_batch_3_istride_4_1_HI_ostride_6_1_R_idist_32_odist_48_\
        ioffset_0_0_ooffset_0_0_CB";

    #[test]
    fn a_token_reads_back_in_any_letter_case() {
        for typed in
            [WHOLE.to_owned(), WHOLE.to_uppercase(), format!(" {}\r", WHOLE.to_lowercase())]
        {
            assert_eq!(typed.parse::<Problem>().unwrap().to_string(), WHOLE);
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (token, said) in [
            (
                "complex_backward_len_8_single_ip_batch_1",
                "\"backward\" in place of forward or inverse",
            ),
            ("complex_forward_len_0_single_ip_batch_1", "\"0\" in place of a number"),
            ("complex_forward_len_2_2_2_2_single_ip_batch_1", "3 dimensions"),
            ("complex_forward_len_8_float_ip_batch_1", "\"float\" in place of half"),
            ("complex_forward_len_8_single_ip", "ends before batch"),
            ("complex_forward_len_8_single_ip_batch_1_2", "\"2\" in place of istride"),
            (
                "complex_forward_len_8_single_ip_batch_1_istride_2_CI_ostrid_2",
                "\"ostrid\" in place of a word",
            ),
        ] {
            assert!(token.parse::<Problem>().unwrap_err().contains(said), "{token}");
        }
    }

    #[test]
    fn whatever_is_accepted_is_the_same_problem_when_printed() {
        const PIECES: &[&str] =
            &["_8", "_Single_IP_batch_2", "_half_op_batch_1", "_istride", "_ci", "_", "é"];
        let mut accepted = 0;
        check(texts(PIECES, 4), |end| {
            if let Ok(problem) = format!("complex_forward_len_4{end}").parse::<Problem>() {
                accepted += 1;
                assert_eq!(problem.to_string().parse(), Ok(problem));
            }
        });
        assert!(accepted > 100);
    }
}
