//! An answer that is not the one asked for, in the server's own words.

use crate::diagnostic::find_cause;
use reqwest::{StatusCode, blocking::Response, header};
use std::{fmt, io::Read, time::Duration};

const LONGEST_BODY: u64 = 8192;

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// The code, the message and the region come only from S3.
    pub code: Option<String>,
    message: Option<String>,
    region: Option<String>,
}

impl Refusal {
    pub fn of(response: Response) -> Self {
        let status = response.status();
        let header = |name: &str| {
            Some(
                response
                    .headers()
                    .get(name)?
                    .to_str()
                    .ok()?
                    .trim()
                    .to_owned(),
            )
        };
        let retry_after = header(header::RETRY_AFTER.as_str()).and_then(|text| delay(&text));
        let region = header("x-amz-bucket-region");
        let body = std::io::read_to_string(response.take(LONGEST_BODY)).unwrap_or_default();
        Self {
            status,
            retry_after,
            code: element(&body, "Code"),
            message: element(&body, "Message"),
            region: region.or(element(&body, "Region")),
        }
    }

    pub fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
        find_cause::<Self>(error).map(|refusal| refusal.status)
    }

    /// A forge answers 202 while it is still making an archive.
    pub fn is_temporary(response: &Response) -> bool {
        let status = response.status();
        let asks_to_retry =
            status.is_client_error() && response.headers().contains_key(header::RETRY_AFTER);
        asks_to_retry || matches!(status.as_u16(), 202 | 408 | 429 | 500 | 502..=599)
    }

    /// Whether the server is there, and is likely to serve in a while.
    pub fn is_busy(&self) -> bool {
        matches!(self.status.as_u16(), 202 | 429 | 502..=504)
    }
}

/// The text of the first XML element with this name, without control characters. An error's body is
/// not parsed as XML, since it may have been cut off at `LONGEST_BODY`, or be a proxy's HTML page.
pub fn element(body: &str, name: &str) -> Option<String> {
    let (_, rest) = body.split_once(&format!("<{name}>"))?;
    let (text, _) = rest.split_once('<')?;
    Some(text.replace(char::is_control, " "))
}

/// Retry-After is a number of seconds or a date.
fn delay(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = jiff::fmt::rfc2822::DateTimeParser::new()
        .parse_timestamp(text)
        .ok()?;
    time.duration_since(jiff::Timestamp::now()).try_into().ok()
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the server answered {}", self.status)?;
        for part in self.code.iter().chain(&self.message) {
            write!(f, ": {part}")?;
        }
        match &self.region {
            Some(region) => write!(
                f,
                " (the bucket's region is {region}; set it with AWS_REGION)"
            ),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_is_seconds_or_a_date() {
        assert_eq!(delay("4"), Some(Duration::from_secs(4)));
        assert_eq!(delay("Sun, 06 Nov 1994 08:49:37 GMT"), None);
        assert!(delay("Fri, 01 Jan 2100 00:00:00 GMT").is_some());
    }
}
