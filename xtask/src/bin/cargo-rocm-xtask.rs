//! The same program as a Cargo subcommand, for checkouts that alias `xtask = "rocm-xtask"`.

fn main() -> std::process::ExitCode {
    let mut words = std::env::args_os().skip(1).peekable();
    // Cargo repeats the subcommand's name as the first argument.
    words.next_if(|word| word == "rocm-xtask");
    xtask::main(words.collect())
}
