//! Which published version of torch or FBGEMM is meant.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::keyword::keyword_enum;

keyword_enum!(Channel, "channel": Nightly = "nightly", Test = "test", Release = "release");

/// It is written as `CHANNEL[/VERSION]`, or as a bare version in the release channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseSpec {
    pub channel: Channel,
    pub version: Option<String>,
}

impl FromStr for ReleaseSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let is_number =
            |word: &str| word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
        let (channel, version) = match text.split_once('/') {
            Some((channel, version)) => (channel.parse()?, version.trim()),
            None if is_number(&text) => (Channel::Release, text.as_str()),
            None => (text.parse()?, ""),
        };
        let is_version = is_number(version)
            && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+".contains(&byte));
        if !version.is_empty()
            && (!is_version || version.ends_with(['.', '+']) || version.contains(".."))
        {
            return Err(format!(
                "{version:?} is not a version; write one such as 2.8.0, or 2.8 for the newest of that series"
            ));
        }
        Ok(ReleaseSpec {
            channel,
            version: (!version.is_empty()).then(|| version.trim_start_matches('v').to_owned()),
        })
    }
}

impl fmt::Display for ReleaseSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.channel)?;
        self.version.iter().try_for_each(|version| write!(f, "/{version}"))
    }
}
