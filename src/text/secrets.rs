//! Finds the credentials in a text, so that they can be hidden or refused.
//!
//! A server may call its token anything, so every value in a URL's query counts as a credential,
//! unless its name is known to be harmless.

use regex::Regex;
use std::{borrow::Cow, ops::Range, sync::LazyLock};

const MASK: &str = "***";

/// The parameters with which forges and file servers choose a file.
const HARMLESS_PARAMETERS: &str = "api-version arch at branch distro download file format inline \
    path prefix raw ref ref_type sha tag version";

const SECRET_NAMES: &str = "token|password|passwd|passphrase|secret|credentials?|(?:api|access|secret|private|license)[_-]?key";

/// How the tokens of GitHub and GitLab start, and the least length of the rest.
const TOKEN_STARTS: [(&str, usize); 6] = [
    ("ghp_", 36),
    ("gho_", 36),
    ("ghs_", 36),
    ("ghu_", 36),
    ("github_pat_", 36),
    ("glpat-", 20),
];

/// Hides all that may be a credential.
pub fn without_passwords(text: &str) -> Cow<'_, str> {
    masked(text, |_| MASK.into())
}

/// The same, but every other byte keeps its place.
pub fn with_passwords_blanked(text: &str) -> Cow<'_, str> {
    masked(text, |length| "*".repeat(length))
}

pub fn may_hold_credentials(text: &str) -> bool {
    !places(text).is_empty()
}

/// For a text that may also have links with innocent queries, as a script's comments do, and the
/// shell's variables in place of passwords.
pub fn holds_credentials(text: &str) -> bool {
    let is_variable = |login: &Range<usize>| {
        let login = &text[login.clone()];
        let password = login.split_once(':').map_or(login, |(_, rest)| rest);
        password.starts_with('$') || password.contains("${")
    };
    !logins(text).iter().all(is_variable)
        || !named_values(text).is_empty()
        || !forge_tokens(text).is_empty()
}

/// Whether a value in the URL's query has been hidden, as in a lock.
pub fn has_hidden_query(url: &str) -> bool {
    query_values(url)
        .into_iter()
        .any(|value| &url[value] == MASK)
}

/// The URL without a login that has been hidden, so that `.netrc` or git can supply one.
pub fn without_hidden_login(url: &str) -> String {
    url.replacen(&format!("://{MASK}@"), "://", 1)
}

/// Whether two URLs differ at most in their credentials, or in how much of those is hidden. Older
/// locks hide the user of `ssh://`, and only some of a query's values.
pub fn is_same_address(one: &str, other: &str) -> bool {
    let bare = |url: &str| {
        let url = without_passwords(url);
        let (scheme, rest) = url.split_once("://").unwrap_or(("", &url));
        let login = rest.split('/').next().and_then(|host| host.rfind('@'));
        format!("{scheme}://{}", &rest[login.map_or(0, |at| at + 1)..])
    };
    bare(one) == bare(other)
}

fn places(text: &str) -> Vec<Range<usize>> {
    [
        logins(text),
        query_values(text),
        named_values(text),
        forge_tokens(text),
    ]
    .concat()
}

fn masked(text: &str, mask: impl Fn(usize) -> String) -> Cow<'_, str> {
    let mut places = places(text);
    if places.is_empty() {
        return text.into();
    }
    places.sort_by_key(|place| (place.start, usize::MAX - place.end));
    let (mut hidden, mut done) = (String::new(), 0);
    for Range { start, end } in places {
        if end > done {
            hidden += &text[done..start.max(done)];
            hidden += &mask(end - start.max(done));
            done = end;
        }
    }
    (hidden + &text[done..]).into()
}

/// What stands before the `@` of each URL. Over HTTP a token may stand in place of the user, but
/// SSH's user is only a name.
fn logins(text: &str) -> Vec<Range<usize>> {
    // A password may hold a slash; a port is all digits.
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let login = r#"[^/\s:"]+:[0-9]*[^0-9/\s"]\S*|[^/\s"]+"#;
        Regex::new(&format!("([a-zA-Z+]*)://({login})@")).expect("valid")
    });
    if !text.contains("://") || !text.contains('@') {
        return Vec::new();
    }
    let found = LOGIN.captures_iter(text);
    let secret = found.filter(|it| !it[1].contains("ssh") || it[2].contains(':'));
    secret.filter_map(|it| Some(it.get(2)?.range())).collect()
}

fn query_values(text: &str) -> Vec<Range<usize>> {
    // Punctuation at the end belongs to the sentence around the URL.
    static QUERY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"://[^\s?"`]*\?([^\s#"'`<>\\]*[^\s#"'`<>\\.,:;)\]])"#).expect("valid")
    });
    let mut values = Vec::new();
    if !text.contains("://") || !text.contains('?') {
        return values;
    }
    for query in QUERY.captures_iter(text).filter_map(|it| it.get(1)) {
        let mut start = query.start();
        for parameter in query.as_str().split('&') {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let end = start + parameter.len();
            let is_harmless = HARMLESS_PARAMETERS.split_whitespace().any(|it| it == name);
            // A token may have no name, and end in the padding of base64.
            let is_nameless = value.trim_matches('=').is_empty();
            if !parameter.is_empty() && (!is_harmless || value.contains(';')) {
                values.push(
                    if is_nameless {
                        start
                    } else {
                        end - value.len()
                    }..end,
                );
            }
            start = end + 1;
        }
    }
    values
}

/// Tokens that their form gives away, under whatever name they stand.
fn forge_tokens(text: &str) -> Vec<Range<usize>> {
    let is_in_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let mut tokens = Vec::new();
    for (start, least) in TOKEN_STARTS {
        for (at, _) in text.match_indices(start) {
            let rest = text[at + start.len()..]
                .bytes()
                .take_while(is_in_token)
                .count();
            if rest >= least && !text[..at].ends_with(|it: char| it.is_ascii_alphanumeric()) {
                tokens.push(at..at + start.len() + rest);
            }
        }
    }
    tokens
}

/// The values of flags, options and variables such as `-DAPI_TOKEN=…`, and of HTTP's headers.
fn named_values(text: &str) -> Vec<Range<usize>> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let flag = format!("[-?&.][a-zA-Z0-9_-]*(?i-u:{SECRET_NAMES})|[?&](?:auth|sig)");
        let variable = SECRET_NAMES.to_uppercase();
        let header = "Authorization: *[a-zA-Z]+ +|(?i-u:authorization: *(?:basic|bearer|token) +\
            |(?:private-token|job-token|deploy-token|x-api-key): *)";
        let start = format!("(?:{flag}|{variable})(?::[A-Z]+)?=|{header}");
        Regex::new(&format!(
            r#"(?:{start})\\?["']?([^\s"'`&\\]*[^\s"'`&\\.,:;)\]])"#
        ))
        .expect("valid")
    });
    const SWITCHES: [&str; 8] = ["on", "off", "true", "false", "yes", "no", "0", "1"];
    let has_header = || {
        let text = text.to_ascii_lowercase();
        ["authorization:", "-token:", "-key:"]
            .iter()
            .any(|it| text.contains(it))
    };
    if !text.contains('=') && !has_header() {
        return Vec::new();
    }
    let is_literal = |value: &str| {
        !value.starts_with(['$', '{', '=']) && !SWITCHES.contains(&&*value.to_lowercase())
    };
    let values = NAMED.captures_iter(text).filter_map(|it| it.get(1));
    let values = values.filter(|value| is_literal(value.as_str()));
    values.map(|value| value.range()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_and_the_text_around_them_stays() {
        for template in [
            "https://%@host/a",
            "cannot read 'ssh://%@host:22/a'",
            "https://host/a?anything=%&ref=v1&other=%#part",
            "cache https://host/a?%: refused",
            r#"{"url": "https://host/a?oauth2_token=%", "next": "a@b"}"#,
            "https://%@host/a?token=%, and more",
            "-DAPI_TOKEN:STRING=% --db-password=% -o a.api-key=% GH_TOKEN='%'",
            "-DHEADER=Authorization: Bearer %",
        ] {
            for secret in ["me:hush", "me:hu/s@h", "me:hüsh%2B"] {
                let text = template.replace('%', secret);
                // An `@` further on makes a login of all before it, which hides more.
                if !(secret.contains('@') && template.contains("@host/a?")) {
                    assert_eq!(without_passwords(&text), template.replace('%', MASK));
                }
                assert!(!without_passwords(&text).contains("me:"), "{text}");
                assert_eq!(with_passwords_blanked(&text).len(), text.len());
                assert!(may_hold_credentials(&text), "{text}");
            }
        }
        assert_eq!(without_passwords("http://t@h?aHVzaA=="), "http://***@h?***");
    }

    #[test]
    fn what_holds_no_secret_is_kept() {
        for text in [
            "ssh://git@host/team/a.git",
            "git+ssh://git@host:2222/a.git",
            "git@host:team/a.git",
            "https://host:8443/a@1.0/archive.tar.gz?ref=v1&inline=false",
            "pkg:deb/debian/a?arch=source&distro=sid",
            "is it https://host/a? No.",
            "-DUSE_TOKEN=ON -DTOKENIZER=fast -DTOKEN_FILE=a TOKEN=$1 token=next()",
        ] {
            assert_eq!(without_passwords(text), text);
            assert!(!may_hold_credentials(text), "{text}");
        }
        assert!(!holds_credentials("# https://bugs.example/show?id=7"));
    }

    #[test]
    fn urls_match_however_much_of_them_was_hidden() {
        assert!(is_same_address("ssh://***@host/a", "ssh://git@host/a"));
        assert!(is_same_address("http://h/a?x=1", "http://h/a?x=***"));
        assert!(!is_same_address("http://h/a?ref=1", "http://h/a?ref=2"));
        assert!(!is_same_address("http://h/a@1", "http://g/a@1"));
    }
}
