//! A symbol's name as it is written in C++.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// A short symbol can stand for an enormous name, which is then of no use to a reader either.
const LONGEST_NAME: usize = 16 << 10;
/// rocPRIM's templates are nested more deeply than the crate allows by itself.
const DEPTH: u32 = 256;

/// The parser goes back over each conversion to a template, so its time doubles with every one that is nested.
const MOST_CONVERSIONS: usize = 4;

fn conversions_to_templates(symbol: &str) -> usize {
    let may_be_one =
        |after: &&str| after.trim_start_matches(['K', 'O', 'P', 'R', 'V']).starts_with(['S', 'T']);
    symbol.split("cv").skip(1).filter(may_be_one).count()
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A symbol that cannot be demangled stays as it is.
pub fn readable(symbol: &str) -> String {
    let demangle = || {
        let parsed =
            Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(DEPTH))
                .ok()?;
        let (mut name, options) = (Bounded(String::new()), DemangleOptions::new().no_return_type());
        parsed.structured_demangle(&mut name, &options.recursion_limit(DEPTH)).ok()?;
        Some(name.0)
    };
    // The crate would take a C name such as `f` for a type.
    let is_mangled = symbol.starts_with("_Z") && symbol.len() <= LONGEST_NAME;
    let is_mangled = is_mangled && conversions_to_templates(symbol) <= MOST_CONVERSIONS;
    is_mangled.then(demangle).flatten().unwrap_or_else(|| symbol.to_owned())
}

#[test]
fn a_symbol_that_would_take_for_ever_stays_mangled() {
    assert_eq!(readable("_ZN1acvT_IiEEv"), "a::operator int<int>()");
    let endless = format!("_ZN{}", "cvT_I".repeat(60));
    assert_eq!(readable(&endless), endless);
}
