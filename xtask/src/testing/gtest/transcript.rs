//! Reading what a GoogleTest program prints. Its XML and JSON are written only at the end, so a crash loses them.

use std::time::Instant;

use super::pattern::suite_of;
use crate::testing::lines::{self, Lines};
use crate::testing::{TestOutcome, TestResult};

const START: &str = "[ RUN      ] ";
const ENDS: [(&str, TestOutcome); 3] = [
    ("[       OK ] ", TestOutcome::Passed),
    ("[  FAILED  ] ", TestOutcome::Failed),
    ("[  SKIPPED ] ", TestOutcome::Skipped),
];
const SECTION: &str = "[----------] ";
const BANNER: &str = "[==========] ";
const BROKEN_SUITE: &str = ": SetUpTestSuite or TearDownTestSuite";
const LONGEST_MESSAGE: usize = 300;

/// Where a program is in its run.
#[derive(Default, PartialEq, Debug)]
pub enum Place {
    #[default]
    BetweenTests,
    /// It is setting up the suite of this name.
    SuiteSetUp(String),
    Test(String),
    /// It has printed its summary.
    End,
}

#[derive(Default)]
pub struct Transcript {
    lines: Lines,
    pub place: Place,
    since: Option<Instant>,
    /// What it has printed since it came to that place.
    output: String,
    pub finished: Vec<TestResult>,
    /// The failures that it has printed outside any test.
    outside_tests: String,
    broken_suites: Vec<String>,
    /// The program has announced a run.
    pub has_begun: bool,
    /// The summary counts a failure, which may be that of a suite's set-up.
    pub counts_failure: bool,
    pub counts_no_pass: bool,
}

impl Transcript {
    /// Returns whether the program has moved on.
    pub fn feed(&mut self, piece: &[u8]) -> bool {
        let since = self.since;
        self.lines.feed(piece).iter().for_each(|line| self.read(line));
        self.since != since
    }

    /// A test's own output may leave a line unfinished, so GoogleTest's marks are looked for anywhere in one.
    fn read(&mut self, line: &str) {
        let after = |mark: &str| line.split_once(mark).map(|(_, rest)| rest);
        let end = ENDS.iter().find_map(|(mark, outcome)| Some((line.split_once(mark)?, *outcome)));
        if let Some(((before, rest), outcome)) = end
            && self.end_test(before, rest, outcome)
        {
            return;
        } else if matches!(self.place, Place::Test(_)) {
            // A test may start the program again, whose marks are then only output.
        } else if let Some(name) = after(START) {
            return self.go_to(Place::Test(name.to_owned()));
        } else if let Some(rest) = after(SECTION).filter(|rest| !rest.ends_with(" total)")) {
            let suite = rest.split_once(" from ").and_then(|(_, suite)| suite.split(',').next());
            return self.go_to(
                suite.map_or(Place::BetweenTests, |suite| Place::SuiteSetUp(suite.to_owned())),
            );
        } else if let Some(rest) = after(BANNER) {
            self.has_begun = true;
            self.counts_no_pass |= rest.starts_with("0 tests");
            return self.go_to(if rest.starts_with("Running ") {
                Place::BetweenTests
            } else {
                Place::End
            });
        } else if self.place == Place::End {
            let suite = after("[  FAILED  ] ").and_then(|rest| rest.strip_suffix(BROKEN_SUITE));
            self.broken_suites.extend(suite.map(str::to_owned));
            self.counts_failure |= line.contains(" FAILED TEST");
            self.counts_no_pass |= line.starts_with("[  PASSED  ] 0 ");
        }
        lines::keep(&mut self.output, line);
    }

    /// Returns whether the mark, which stands between `before` and `rest`, is that of a test which has started.
    fn end_test(&mut self, before: &str, rest: &str, outcome: TestOutcome) -> bool {
        let names = |test: &str| {
            rest.strip_prefix(test)
                .is_some_and(|more| more.is_empty() || more.starts_with([' ', ',']))
        };
        let name = match (&self.place, self.finished.last()) {
            (Place::Test(name), _) if names(name) => name.clone(),
            // A test that starts the program again for itself ends more than once, and any failure counts.
            (Place::BetweenTests | Place::End, Some(last))
                if names(&last.name) && outcome.is_failure() && !last.outcome.is_failure() =>
            {
                last.name.clone()
            }
            _ => return false,
        };
        self.output.push_str(before);
        let printed =
            rest.strip_suffix(" ms)").and_then(|rest| rest.rsplit('(').next()?.parse::<u32>().ok());
        let seconds =
            printed.map_or(self.seconds_here(), |milliseconds| f64::from(milliseconds) / 1000.0);
        let result =
            TestResult::new(&name, outcome, seconds, &message_in(&self.output), &self.output);
        match self.finished.last_mut().filter(|last| last.name == name) {
            Some(last) if last.outcome.is_failure() => {}
            Some(last) => *last = result,
            None => self.finished.push(result),
        }
        self.output.clear();
        self.go_to(Place::BetweenTests);
        true
    }

    fn go_to(&mut self, place: Place) {
        (self.place, self.since) = (place, Some(Instant::now()));
        let output = std::mem::take(&mut self.output);
        if output.contains(": Failure\n") {
            output.lines().for_each(|line| lines::keep(&mut self.outside_tests, line));
        }
    }

    /// GoogleTest passes or skips the tests of a suite whose set-up or tear-down fails. Returns one of each such suite.
    pub fn fail_broken_suites(&mut self) -> Vec<TestResult> {
        let output = &self.outside_tests;
        let message = format!("its suite's set-up or tear-down failed: {}", message_in(output));
        let mut first_ones = Vec::new();
        for suite in &self.broken_suites {
            let tests = self.finished.iter_mut().filter(|test| suite_of(&test.name) == suite);
            for (at, test) in tests.filter(|test| !test.outcome.is_failure()).enumerate() {
                *test = TestResult::new(
                    &test.name,
                    TestOutcome::Failed,
                    test.seconds,
                    &message,
                    output,
                );
                first_ones.extend((at == 0).then(|| test.clone()));
            }
        }
        first_ones
    }

    pub fn seconds_here(&self) -> f64 {
        self.since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }

    /// What the program printed in the place where it ended.
    pub fn last_output(&mut self) -> String {
        std::mem::take(&mut self.output) + &self.lines.take_rest()
    }
}

/// The first failed assertion or the reason for a skip, on one line.
fn message_in(output: &str) -> String {
    let is_heading = |line: &&str| line.ends_with(": Failure") || line.ends_with(": Skipped");
    let mut lines = output.lines().skip_while(|line| !is_heading(line));
    let place = lines.next().and_then(|heading| heading.rsplit_once(' ')).map(|(place, _)| place);
    let words = lines
        .take_while(|line| !line.is_empty() && !is_heading(line))
        .flat_map(str::split_whitespace);
    let message = crate::base::text::join(place.into_iter().chain(words), " ");
    message.chars().take(LONGEST_MESSAGE).collect()
}

/// Reads the lines of `--gtest_list_tests`, among which a program may print its own.
#[derive(Default)]
pub struct Listing {
    lines: Lines,
    suite: Option<String>,
    pub tests: Vec<String>,
}

impl Listing {
    pub fn feed(&mut self, piece: &[u8]) {
        for line in self.lines.feed(piece) {
            let entry = line.split("  # ").next().unwrap_or_default();
            let is_name = |name: &&str| !name.is_empty() && !name.contains(' ');
            match (&self.suite, entry.strip_prefix("  ").filter(is_name)) {
                (Some(suite), Some(test)) => self.tests.push(format!("{suite}{test}")),
                // A line of the program's own may come between two tests, so it does not end their suite.
                _ if is_name(&entry) && entry.ends_with('.') => self.suite = Some(entry.to_owned()),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn each_test_gets_its_own_outcome_however_the_output_arrives() {
        const TESTS: &[&str] = &[
            "[ RUN      ] A.passed\n[  FAILED  ] A.passed_not\nno end é[       OK ] A.passed (3 ms)\r\n",
            "\x1b[32m[ RUN      ] \x1b[mP/A.FAILED/0\na.cc:4: Failure\nno\n[  FAILED  ] P/A.FAILED/0, where GetParam() = 1 (0 ms)\n",
            "[----------] 1 test from A\n[ RUN      ] A.skipped\n[ RUN      ] Inner.x\n[  SKIPPED ] A.skipped\n",
            "[ RUN      ] B.FAILED\n[ RUN      ] B.FAILED\n[       OK ] B.FAILED (1 ms)\n[  FAILED  ] B.FAILED (2 ms)\n",
        ];
        check((texts(TESTS, 5), 1..50_usize), |(text, length)| {
            let mut transcript = Transcript::default();
            let whole = format!("{text}[ RUN      ] A.last\nlast words");
            whole.as_bytes().chunks(length).for_each(|piece| _ = transcript.feed(piece));
            let mut starts: Vec<_> =
                TESTS.iter().flat_map(|test| text.match_indices(test)).collect();
            starts.sort_unstable();
            // A test that runs again at once still has one result.
            starts.dedup_by_key(|(_, test)| *test);
            assert_eq!(transcript.finished.len(), starts.len());
            assert!(transcript.finished.iter().all(|test| test.name.contains(test.outcome.word())));
            assert_eq!(transcript.place, Place::Test("A.last".into()));
            assert_eq!(transcript.last_output(), "last words");
        });
    }

    #[test]
    fn a_listing_has_only_the_tests() {
        const LINES: &[&str] =
            &["Random seed: 5.\n", " - UT_SHOW   Show it.\n", "  two words\n", "====\r\n", "\n"];
        check((texts(LINES, 3), texts(LINES, 3)), |(noise, more)| {
            let mut listing = Listing::default();
            listing.feed(format!("{noise}A.\n  b\n{more}T/0.  # TypeParam = int\n  c/1  # GetParam() = 2\n{noise}").as_bytes());
            assert_eq!(listing.tests, ["A.b", "T/0.c/1"]);
        });
    }
}
