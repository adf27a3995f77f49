use super::{Sandbox, tool};

impl Sandbox {
    /// The value of a JavaScript expression in a page, once a real browser has loaded it.
    pub fn in_browser(&self, page: &str, expression: &str) -> serde_json::Value {
        tool("chromium");
        let probe = format!(
            "<script>addEventListener('load', () => {{ \
             const answer = encodeURIComponent(JSON.stringify({expression})); \
             document.documentElement.replaceChildren('ANSWER' + '=' + answer + '=') }})</script>"
        );
        self.write(&format!("{page}.probe.html"), self.read(page) + &probe);
        let dom = self.sh(&format!(
            "chromium --headless --disable-gpu --disable-quic --no-first-run \
             --disable-background-networking --disable-component-update --disable-sync \
             --user-data-dir=../browser $([ $EUID = 0 ] && echo --no-sandbox) \
             --window-size=1280,900 --dump-dom '{page}.probe.html'"
        ));
        let encoded = dom
            .split_once("ANSWER=")
            .unwrap_or_else(|| panic!("the expression failed in:\n{dom:.2000}"))
            .1
            .split('=')
            .next()
            .unwrap();
        let mut parts = encoded.split('%');
        let mut bytes = parts.next().unwrap().as_bytes().to_vec();
        for part in parts {
            bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
            bytes.extend(part[2..].bytes());
        }
        serde_json::from_slice(&bytes).unwrap()
    }
}
