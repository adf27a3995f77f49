//! The frame of every HTML page that the tool writes: one file, with nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use super::markup::printable;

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

/// `style` is the page's own CSS.
pub fn render(title: &str, style: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) }
            style { (PreEscaped(STYLE)) (PreEscaped(style)) }
            h1 { (title) }
            (body)
        }
    };
    with_printable_text(&page.into_string()) + "\n"
}

/// Passes every text and attribute value through `printable`, so that no page can leave one out.
fn with_printable_text(page: &str) -> String {
    // maud escapes these characters in text, so each one that is left belongs to the markup.
    const DELIMITERS: [char; 3] = ['<', '>', '"'];
    const ENTITIES: [(&str, &str); 4] =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
    let mut clean = String::with_capacity(page.len());
    for piece in page.split_inclusive(DELIMITERS) {
        let (escaped, delimiter) = piece.split_at(piece.trim_end_matches(DELIMITERS).len());
        let text =
            ENTITIES.iter().fold(escaped.to_owned(), |text, (from, to)| text.replace(from, to));
        printable(&text).render_to(&mut clean);
        clean += delimiter;
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn each_text_is_made_printable_by_itself_and_stays_text() {
        const PIECES: &[&str] = &[
            "<",
            "b>",
            "&",
            "lt;",
            "\"",
            "\0",
            "\x1b",
            "[1m",
            "\u{ffff}",
            "\n",
            "é",
            "@",
            " https://me:<s3cret\"@h/x ",
            " https://h:",
        ];
        let row = |text: &str| html! { td title=(text) { (text) } td { "me@host" } };
        check(texts(PIECES, 8), |text| {
            let page = with_printable_text(&row(&text).0);
            assert_eq!(page, row(&printable(&text)).0);
            assert!(!page.contains(['\0', '\x1b', '\u{ffff}']) && !page.contains("s3cret"));
        });
    }
}
