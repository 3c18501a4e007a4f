//! Reads the JSON that a registry or its token service answers with.

use crate::source::{http::Unreachable, refusal};
use anyhow::{Result, ensure};
use reqwest::blocking::Response;
use serde::de::DeserializeOwned;
use std::io::Read;

const MAX_BYTES: u64 = 64 << 20;

pub fn read_body(response: Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    let read = response.take(MAX_BYTES).read_to_end(&mut body);
    read.map_err(|error| Unreachable(error.into()))?;
    ensure!(!refusal::is_web_page(&body), refusal::WEB_PAGE);
    Ok(body)
}

pub fn read_json<T: DeserializeOwned>(response: Response) -> Result<T> {
    Ok(serde_json::from_slice(&read_body(response)?)?)
}
