//! Seeded input for property tests.

/// Seeded strings glued together from `pieces`, for property tests.
pub fn texts(pieces: &'static [&'static str], longest: usize) -> impl Iterator<Item = String> {
    let mut rng = fastrand::Rng::with_seed(0x90a);
    (0..2000).map(move |_| {
        (0..rng.usize(..=longest)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
    })
}
