//! An answer that is not the one asked for, in the server's own words.

use crate::diagnostic::find_cause;
use instant_xml::FromXml;
use reqwest::{Method, StatusCode, blocking::Response, header};
use std::{fmt, io::Read, time::Duration};

const LONGEST_BODY: u64 = 256 << 10;

/// The body of an error from S3.
#[derive(Default, FromXml)]
#[xml(rename = "Error", rename_all = "PascalCase")]
pub struct S3Error {
    pub code: Option<String>,
    message: Option<String>,
    region: Option<String>,
}

impl S3Error {
    /// `None` for any other body, such as a proxy's page.
    pub fn parse(body: &str) -> Option<Self> {
        let error: Self = instant_xml::from_str(body.trim_start()).ok()?;
        let printable = |text: Option<String>| Some(text?.replace(char::is_control, " "));
        Some(Self {
            code: printable(error.code),
            message: printable(error.message),
            region: printable(error.region),
        })
    }
}

pub const WEB_PAGE: &str = "the server sent a web page, such as a sign-in page, in place of a file";

/// Whether these bytes, which should be an archive or JSON, start as HTML does.
pub fn is_web_page(content: &[u8]) -> bool {
    let content = content
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(content);
    content.trim_ascii_start().starts_with(b"<")
}

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// How to log in, if the answer is 401.
    pub challenge: Option<String>,
    /// The code and the region come only from S3.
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
        let challenge = header(header::WWW_AUTHENTICATE.as_str());
        let body = std::io::read_to_string(response.take(LONGEST_BODY)).unwrap_or_default();
        let error = S3Error::parse(&body).unwrap_or_default();
        Self {
            status,
            retry_after,
            challenge: challenge.filter(|_| status == StatusCode::UNAUTHORIZED),
            code: error.code,
            message: error.message.or_else(|| registrys_message(&body)),
            region: region.or(error.region),
        }
    }

    /// Whether the answer may only mean that the file is missing. S3, and the servers in front of
    /// it, answer so to a reader who may not list the bucket.
    pub fn may_hide_a_miss(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
            && self.code.as_ref().is_none_or(|it| it == "AccessDenied")
    }

    /// Whether the server wants a login, or another one.
    pub fn is_of_login(&self) -> bool {
        match self.status {
            StatusCode::UNAUTHORIZED => true,
            StatusCode::FORBIDDEN => !self.may_hide_a_miss(),
            _ => matches!(self.code.as_deref(), Some("ExpiredToken" | "InvalidToken")),
        }
    }

    pub fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
        find_cause::<Self>(error).map(|refusal| refusal.status)
    }

    /// A forge answers a GET with 202 while it is still making an archive. To other methods, a
    /// registry answers so when it has done what was asked.
    pub fn is_temporary(method: &Method, response: &Response) -> bool {
        let status = response.status();
        let asks_to_retry =
            status.is_client_error() && response.headers().contains_key(header::RETRY_AFTER);
        let is_pending = status == StatusCode::ACCEPTED && method == Method::GET;
        asks_to_retry || is_pending || matches!(status.as_u16(), 408 | 429 | 500 | 502..=599)
    }

    /// Whether the server is there, and is likely to serve in a while.
    pub fn is_busy(&self) -> bool {
        matches!(self.status.as_u16(), 202 | 429 | 502..=504)
    }
}

/// The first error in the body of a container registry's answer.
fn registrys_message(body: &str) -> Option<String> {
    let body: serde_json::Value = serde_json::from_str(body).ok()?;
    let part = |name: &str| body["errors"][0][name].as_str();
    let message = format!("{}: {}", part("code")?, part("message")?);
    Some(message.replace(char::is_control, " "))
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
    fn an_error_of_s3_is_read_as_xml() {
        let body = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Error>\n <Detail><Code>inner</Code></Detail>\
            <Code>Bad</Code><Key/><Message>a &lt; b &amp;&#10;c</Message></Error>\n";
        let error = S3Error::parse(body).unwrap();
        assert_eq!(error.code.unwrap(), "Bad");
        assert_eq!(error.message.unwrap(), "a < b & c");
        for other in ["", "{}", "<html><Code>NoSuchKey</Code></html>"] {
            assert!(S3Error::parse(other).is_none(), "{other}");
        }
    }

    #[test]
    fn a_delay_is_seconds_or_a_date() {
        assert_eq!(delay("4"), Some(Duration::from_secs(4)));
        assert_eq!(delay("Sun, 06 Nov 1994 08:49:37 GMT"), None);
        assert!(delay("Fri, 01 Jan 2100 00:00:00 GMT").is_some());
    }
}
