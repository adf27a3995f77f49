//! The frame of every HTML page that the tool writes: one file, with nothing to fetch.

use crate::markup::escape;

const STYLE: &str = include_str!("page.css");

/// `body` is markup, and `title` is text.
pub fn render(title: &str, body: &str) -> String {
    let title = escape(title);
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n<h1>{title}</h1>\n{body}</html>\n"
    )
}
