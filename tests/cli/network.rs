//! Servers that are busy, cut transfers off or lose writes, on a mock that speaks raw HTTP.

use crate::support::*;
use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    /// In lower case.
    pub head: String,
    body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let mut head = String::new();
        while reader.read_line(&mut head).unwrap() > 2 {}
        let words: Vec<_> = head.split(' ').collect();
        let (path, query) = words[1].split_once('?').unwrap_or((words[1], ""));
        let mut request = Self {
            method: words[0].into(),
            path: path.into(),
            query: query.into(),
            head: head.to_lowercase(),
            body: Vec::new(),
        };
        let length = request
            .header("content-length: ")
            .map_or(0, |text| text.parse().unwrap());
        reader.take(length).read_to_end(&mut request.body).unwrap();
        request
    }

    pub fn header(&self, start: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(start))
    }
}

pub fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body.as_ref()].concat()
}

fn listen(mut handle: impl FnMut(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().flatten().for_each(&mut handle));
    address
}

pub fn serve(mut answer: impl FnMut(Request) -> Vec<u8> + Send + 'static) -> String {
    let address = listen(move |mut stream| {
        let _ = stream.write_all(&answer(Request::read(&stream)));
    });
    format!("http://{address}")
}

pub fn source() -> Vec<u8> {
    tar(&[("file", "content")])
}

pub fn served_from(url: &str) -> World {
    let world = World::new();
    let keys = format!(
        "{{ url = '{url}/a.tar', sha256 = '{}' }}",
        sha256(&source())
    );
    world.recipe_from("a", &keys, &script("cp file $OUT"));
    world
}

#[test]
fn a_busy_server_is_waited_for() {
    let mut refusals = vec![
        (202, ""),
        (503, ""),
        (502, ""),
        (202, ""),
        (429, "Retry-After: 2\r\n"),
    ];
    let mut not_before = Instant::now();
    let url = serve(move |_| match refusals.pop() {
        _ if Instant::now() < not_before => reply(403, "", ""),
        Some((status, headers)) => {
            not_before = Instant::now() + Duration::from_secs(if status == 429 { 2 } else { 0 });
            reply(status, headers, "")
        }
        None => reply(200, "", source()),
    });
    served_from(&url).run("fetch a").ok();
    let url = serve(|_| reply(429, "Retry-After: 86400\r\n", ""));
    served_from(&url)
        .run("fetch a")
        .fails(&["asks to be left alone"]);
}

#[test]
fn a_download_goes_on_where_it_was_cut_off() {
    let url = serve(|request| {
        let start = request
            .header("range: bytes=")
            .map_or(0, |text| text.trim_end_matches('-').parse().unwrap());
        let (whole, rest) = (source().len(), &source()[start..]);
        let range = format!("Content-Range: bytes {start}-{}/{whole}\r\n", whole - 1);
        let mut answer = reply(if start == 0 { 200 } else { 206 }, &range, rest);
        answer.truncate(answer.len() - rest.len().saturating_sub(200));
        answer
    });
    served_from(&url).run("fetch a").ok();

    let in_parts = serve(|request| {
        let start = request
            .header("range: bytes=")
            .map_or(0, |text| text.trim_end_matches('-').parse().unwrap());
        let range = format!(
            "Content-Range: bytes {start}-{}/{}\r\n",
            start + 511,
            source().len()
        );
        reply(206, &range, &source()[start..start + 512])
    });
    served_from(&in_parts).run("fetch a").ok();

    let mut cut = 600;
    let without_ranges = serve(move |_| {
        let answer = reply(200, "", source());
        answer[..answer.len() - std::mem::take(&mut cut)].to_vec()
    });
    served_from(&without_ranges).run("fetch a").ok();
}

#[test]
fn a_socks_proxy_is_used() {
    let address = listen(|mut stream| {
        let take = |count: usize| {
            let mut bytes = vec![0; count];
            (&stream).read_exact(&mut bytes).unwrap();
            bytes
        };
        let methods = take(2)[1];
        take(methods.into());
        (&stream).write_all(&[5, 0]).unwrap();
        // A connection to an IPv4 address and a port.
        assert_eq!(take(10), [5, 1, 0, 1, 127, 0, 0, 1, 0, 9]);
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        Request::read(&stream);
        stream.write_all(&reply(200, "", source())).unwrap();
    });
    let mut world = served_from("http://127.0.0.1:9");
    world.set("ALL_PROXY", format!("socks5://{address}"));
    world.run("fetch a").ok();
}

#[test]
fn git_works_whatever_the_users_settings() {
    let mut world = World::new();
    world.write("repo/.gitattributes", "file filter=loud");
    let commit = world.repository();
    let keys = format!(
        "{{ git = 'file://{}', commit = '{commit}' }}",
        world.path("repo").display()
    );
    world.recipe_from("a", &keys, &script("cp file $OUT"));
    world.write("home/.gitconfig", "[submodule]\nrecurse = true\n[init]\ndefaultObjectFormat = sha256\n[safe]\nbareRepository = explicit\n[filter \"loud\"]\nsmudge = /usr/bin/tr o O");
    world.set("GIT_DEFAULT_HASH", "sha256");
    world.set("GIT_INDEX_FILE", world.path("index"));
    world.install("a");
    world.install(&format!("a --root second --with-commit a={}", &commit[..8]));
    assert_eq!(world.read("p/file"), "old\n");
    assert!(!world.has("index"));
}

pub type Objects = Arc<Mutex<BTreeMap<String, Vec<u8>>>>;

pub fn s3_error(status: u16, code: &str) -> Vec<u8> {
    reply(
        status,
        "",
        format!("<Error><Code>{code}</Code><Message>Says the mock</Message></Error>"),
    )
}

/// A bucket that may not be listed. `fault` may answer in its place.
pub fn with_bucket(
    mut fault: impl FnMut(&Request, &Objects) -> Option<Vec<u8>> + Send + 'static,
) -> World {
    let objects = Objects::default();
    let url = serve(move |request| {
        if let Some(answer) = fault(&request, &objects) {
            return answer;
        }
        let mut objects = objects.lock().unwrap();
        match (request.method.as_str(), objects.get(&request.path)) {
            ("GET", Some(content)) => reply(200, "", content),
            ("GET", None) => s3_error(403, "AccessDenied"),
            (_, Some(_)) if is_conditional(&request) => s3_error(412, "PreconditionFailed"),
            _ => {
                objects.insert(request.path, request.body);
                reply(200, "", "")
            }
        }
    });
    let mut world = World::new();
    world.set("AWS_ENDPOINT_URL", url);
    world.simple("lib", "");
    world.simple("a", "[depends]\nrun = ['lib']");
    world.install("a");
    world.run("cache keygen").ok();
    world
}

fn is_conditional(request: &Request) -> bool {
    request.header("if-none-match").is_some()
}

pub const PUSH: &str = "cache push a --cache s3://b/f";
pub const TAKE: &str = "install a --root second --no-build --cache s3://b/f --trust rocbuild.pub";

#[test]
fn a_push_that_succeeds_has_left_a_signed_entry() {
    for (status, code, is_stored, times) in [
        (409, "ConditionalRequestConflict", false, 1),
        (500, "InternalError", true, 1),
        (200, "", false, 1),
        (501, "NotImplemented", false, usize::MAX),
    ] {
        let mut left = times;
        let world = with_bucket(move |request, objects| {
            left = left.checked_sub(usize::from(is_conditional(request)))?;
            if is_stored && is_conditional(request) {
                objects
                    .lock()
                    .unwrap()
                    .insert(request.path.clone(), request.body.clone());
            }
            is_conditional(request).then(|| s3_error(status, code))
        });
        world.run(PUSH).ok();
        world.run(TAKE).ok();
        world.run(PUSH).ok().says(&["pushed 0"]);
    }
    let world =
        with_bucket(|request, _| is_conditional(request).then(|| s3_error(409, "Conflict")));
    world.run(PUSH).fails(&["409", "Says the mock"]);
}

#[test]
fn the_servers_own_error_and_region_are_shown() {
    let world = with_bucket(|_, _| {
        Some(reply(
            301,
            "x-amz-bucket-region: eu-north-1\r\n",
            "<Error><Code>PermanentRedirect</Code></Error>",
        ))
    });
    world
        .run(PUSH)
        .fails(&["PermanentRedirect", "region is eu-north-1"]);
    let world = with_bucket(|_, _| Some(s3_error(403, "SignatureDoesNotMatch")));
    world
        .run(PUSH)
        .fails(&["SignatureDoesNotMatch: Says the mock"]);
}

#[test]
fn one_bad_reply_does_not_rule_a_cache_out() {
    let is_broken = Arc::new(Mutex::new(false));
    let shared = is_broken.clone();
    let world = with_bucket(move |_, _| {
        std::mem::take(&mut *shared.lock().unwrap()).then(|| reply(400, "", ""))
    });
    world.run(PUSH).ok();
    *is_broken.lock().unwrap() = true;
    let plan = world.plan("a --root second --cache s3://b/f --trust rocbuild.pub");
    assert_eq!(plan, ["lib 1.0 download", "a 1.0 build"]);
}

#[test]
fn credentials_and_the_region_come_from_a_profile() {
    let mut world = with_bucket(|request, _| {
        let is_signed =
            request.query.contains("Credential=TEAMKEY") && request.query.contains("eu-north-1");
        (!is_signed).then(|| s3_error(403, "InvalidAccessKeyId"))
    });
    world.write("home/.aws/config", "[default]\nregion = us-west-2\n[profile  team]\n  # ours\nregion = eu-north-1\ns3 =\n  region = other\n");
    world.write("home/.aws/credentials", "\u{feff}# ours\r\n[team]\r\naws_access_key_id = TEAMKEY\r\naws_secret_access_key=a/b+c=\r\n");
    world.run(PUSH).fails(&["InvalidAccessKeyId"]);
    world.set("AWS_PROFILE", "team");
    world.run(PUSH).ok();
    world.set("AWS_PROFILE", "other");
    world.run(PUSH).fails(&["no AWS profile `other`"]);
}
