//! The frame of every HTML page that the tool writes: one file, with nothing to fetch.

use crate::report::markup::escape;

const STYLE: &str = "\
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { margin: 1.5rem auto; max-width: 80rem; padding: 0 1rem; }
h1 { font-size: 1.4rem; }
h2 { font-size: 1.1rem; margin-top: 1.8rem; }
table { border-collapse: collapse; }
th, td { border: 1px solid #8886; padding: .35rem .7rem; text-align: left; vertical-align: top; }
small { display: block; opacity: .8; }
pre { background: #8882; overflow-x: auto; padding: .6rem; }
pre, td { overflow-wrap: anywhere; }
.good { background: #2da44e38; }
.bad { background: #e5484d44; }
.doubtful { background: #d4a72c55; }
.neutral { background: #8882; }
";

/// `body` is markup, and `title` is text.
pub fn render(title: &str, body: &str) -> String {
    let title = escape(title);
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n<h1>{title}</h1>\n{body}</html>\n"
    )
}
