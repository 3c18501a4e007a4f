//! Logs in to a registry when it asks, with a password or with a token from its token service.

use super::{
    answer::read_json,
    docker_config::{Login, LoginFiles},
};
use crate::{
    diagnostic::find_cause,
    source::{
        http::{self, Http},
        refusal::Refusal,
    },
};
use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use once_cell::sync::OnceCell;
use regex::Regex;
use reqwest::blocking::Client;
use serde::Deserialize;
use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};
use url::{Host, Url};

/// A token serves only the actions that it was asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    Write,
    Delete,
}

pub struct Session {
    pub http: Http,
    pub label: String,
    registry: String,
    repository: String,
    allows_plain_http: bool,
    files: LoginFiles,
    login: OnceCell<Option<Login>>,
    /// The values of the header `Authorization`.
    granted: Mutex<HashMap<Access, String>>,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl Session {
    pub fn new(
        label: &str,
        registry: &str,
        repository: &str,
        allows_plain_http: bool,
        files: LoginFiles,
    ) -> Self {
        Self {
            http: Http::default(),
            label: label.into(),
            registry: registry.into(),
            repository: repository.into(),
            allows_plain_http,
            files,
            login: OnceCell::new(),
            granted: Mutex::default(),
        }
    }

    /// Calls `send` with the authorization to use, and once more if the registry wants a new one.
    /// Tokens last only minutes.
    pub fn authorized<T>(
        &self,
        access: Access,
        send: impl Fn(Option<&str>) -> Result<T>,
    ) -> Result<T> {
        let held = self.granted().get(&access).cloned();
        let error = match send(held.as_deref()) {
            Err(error) => error,
            done => return done,
        };
        let challenge = find_cause::<Refusal>(&error).and_then(|it| it.challenge.as_deref());
        let Some(new) = challenge
            .map(|it| self.answer(it, access))
            .transpose()?
            .flatten()
        else {
            return Err(error);
        };
        self.granted().insert(access, new.clone());
        send(Some(&new))
    }

    /// What to try if the registry denies access.
    pub fn login_advice(&self) -> String {
        match self.login.get() {
            Some(Some(Login { file, .. })) => format!(
                "check the login in {}, and its rights to {}",
                file.display(),
                self.repository
            ),
            _ => self.files.how_to_log_in(&self.registry),
        }
    }

    fn granted(&self) -> MutexGuard<'_, HashMap<Access, String>> {
        self.granted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the challenge needs a login, and there is none.
    fn answer(&self, challenge: &str, access: Access) -> Result<Option<String>> {
        let login = self
            .login
            .get_or_try_init(|| self.files.find(&self.registry, &self.repository))?;
        let basic = login.as_ref().map(|Login { user, password, .. }| {
            format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{password}"))
            )
        });
        if !challenge.to_lowercase().starts_with("bearer") {
            return Ok(basic);
        }
        let url = self.token_url(challenge, access)?;
        let request =
            |client: &Client| Ok(http::authorize(client.get(url.clone()), basic.as_deref()));
        let read = |response| read_json::<Grant>(http::require_success(response)?);
        let grant = self.http.exchange(&self.label, request, read)?;
        let token = grant
            .token
            .or(grant.access_token)
            .context("the token service gave no token")?;
        Ok(Some(format!("Bearer {token}")))
    }

    fn token_url(&self, challenge: &str, access: Access) -> Result<Url> {
        let parameter = |name: &str| {
            let pattern = Regex::new(&format!(r#"(?i)[ ,]{name}="([^"]*)""#)).expect("valid");
            Some(pattern.captures(challenge)?[1].to_owned())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut url = realm.context("the registry names no token service")?;
        ensure!(
            url.scheme() == "https" || (self.allows_plain_http && is_loopback(&url)),
            "the registry's token service, {url}, does not use HTTPS"
        );
        let actions = match access {
            Access::Read => "pull",
            Access::Write => "pull,push",
            Access::Delete => "pull,delete",
        };
        url.query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair(
                "scope",
                &format!("repository:{}:{actions}", self.repository),
            );
        Ok(url)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_goes_to_no_token_service_on_plain_http() {
        let url = |is_local, realm: &str| {
            let session = Session::new(
                "",
                "",
                "team/cache",
                is_local,
                LoginFiles::Usual(Vec::new()),
            );
            let challenge = format!(r#"Bearer realm="{realm}",service="a,b",scope="other""#);
            session
                .token_url(&challenge, Access::Write)
                .map(String::from)
                .ok()
        };
        assert_eq!(
            url(false, "https://a.test/t").unwrap(),
            "https://a.test/t?service=a%2Cb&scope=repository%3Ateam%2Fcache%3Apull%2Cpush"
        );
        assert!(url(true, "http://127.0.0.1/t").is_some());
        assert_eq!(url(true, "http://a.test/t"), None);
        assert_eq!(url(false, "http://127.0.0.1/t"), None);
    }
}
