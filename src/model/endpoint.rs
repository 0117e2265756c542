//! Asks a model, and tries again where that may help.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ureq::tls::{RootCerts, TlsConfig};

const KEY_VARIABLE: &str = "OPENAI_API_KEY";
pub(crate) const END_OF_THINKING: &str = "</think>";
const TRIES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A server that asks for more has run out of quota, and is better asked by a later run.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Clone, Hash, Serialize)]
pub(crate) struct Message {
    pub role: &'static str,
    pub content: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending {
    Complete,
    /// It ran into the limit on tokens.
    CutOff,
    /// The model or a filter has declined.
    Refused,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub ending: Ending,
    pub text: String,
    /// The server's own count of tokens.
    pub usage: Value,
}

impl Reply {
    /// The text after any thinking aloud. A chat template may have opened that in the prompt. Its
    /// end then has a line to itself, outside any fence.
    pub fn answer(&self) -> &str {
        let text = &self.text;
        if text.trim_start().starts_with("<think>") {
            return text.split_once(END_OF_THINKING).unwrap_or_default().1;
        }
        let (mut end, mut fences) = (0, 0);
        let is_closed = text.split_inclusive('\n').any(|line| {
            (end, fences) = (end + line.len(), fences + line.matches("```").count());
            line.trim() == END_OF_THINKING && fences % 2 == 0
        });
        if is_closed { &text[end..] } else { text }
    }
}

/// No other request would fare better.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unusable(String);

pub(crate) struct Endpoint {
    agent: ureq::Agent,
    address: String,
    key: Option<String>,
    /// The fields of every request but its messages.
    pub fields: Map<String, Value>,
}

/// Why a try has failed, and how long the server asks to be left alone.
struct Setback(anyhow::Error, Option<Duration>);

fn pause_of(retry_after: &str) -> Option<Duration> {
    let until = || {
        Some(
            httpdate::parse_http_date(retry_after)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    let seconds = retry_after
        .trim()
        .parse()
        .ok()
        .and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds.or_else(until)
}

fn reply_of(body: &Value) -> Result<Reply> {
    let (choice, usage) = (&body["choices"][0], body["usage"].clone());
    let message = &choice["message"];
    ensure!(
        message.is_object(),
        "its answer has no `choices` with a `message`"
    );
    let content = &message["content"];
    let parts = |kind: &str| {
        let all = content.as_array().into_iter().flatten();
        String::from_iter(
            all.filter(|it| it["type"] == kind)
                .filter_map(|it| it[kind].as_str()),
        )
    };
    let [text, refusal] = [(content, "text"), (&message["refusal"], "refusal")]
        .map(|(whole, kind)| whole.as_str().map_or_else(|| parts(kind), str::to_owned));
    let ending = match choice["finish_reason"].as_str() {
        _ if !refusal.is_empty() => Ending::Refused,
        Some("content_filter") => Ending::Refused,
        Some("length" | "model_length" | "max_tokens") => Ending::CutOff,
        Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
            bail!("its answer has ended with `{reason}`")
        }
        _ => Ending::Complete,
    };
    let text = if refusal.is_empty() { text } else { refusal };
    Ok(Reply {
        ending,
        text,
        usage,
    })
}

impl Endpoint {
    /// `base` is the address before `/chat/completions`. Only the usual variable for the key may be unset.
    pub fn new(
        base: &str,
        key_variable: Option<&str>,
        fields: Map<String, Value>,
        time: Duration,
    ) -> Result<Self> {
        ensure!(
            base.starts_with("http://") || base.starts_with("https://"),
            "the endpoint must start with http:// or https://"
        );
        // A program that embeds this one may have chosen its own.
        #[expect(
            deprecated,
            reason = "the post-quantum provider adds a large C library to the build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let settings = ureq::Agent::config_builder()
            .tls_config(
                TlsConfig::builder()
                    .root_certs(RootCerts::PlatformVerifier)
                    .build(),
            )
            .timeout_global(Some(time))
            .http_status_as_error(false)
            .max_redirects(0);
        let base = base
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        let key = std::env::var(key_variable.unwrap_or(KEY_VARIABLE))
            .ok()
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty());
        // It is not quoted, since the key itself may have been given for its name.
        ensure!(
            key.is_some() || key_variable.is_none(),
            "the environment variable that is named for the key is empty or not set"
        );
        Ok(Self {
            agent: settings.build().into(),
            address: format!("{base}/chat/completions"),
            key,
            fields,
        })
    }

    /// Servers quote a wrong key in their complaints.
    fn without_key(&self, text: &str) -> String {
        self.key
            .as_ref()
            .map_or(text.to_owned(), |it| text.replace(it, "[the key]"))
    }

    /// The inner error is worth another try.
    fn send(&self, body: &str) -> Result<Result<Reply, Setback>> {
        let mut request = self
            .agent
            .post(&self.address)
            .content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let answered = request
            .send(body)
            .and_then(|mut it| Ok((it.body_mut().read_to_vec()?, it)));
        let (bytes, response) = match answered {
            Ok(answered) => answered,
            Err(ureq::Error::Timeout(_)) => bail!("the endpoint has not answered in time"),
            Err(ureq::Error::BodyExceedsLimit(limit)) => {
                bail!("the endpoint's answer has over {limit} bytes")
            }
            Err(cause) => {
                return Ok(Err(Setback(
                    Unusable(format!("the endpoint cannot be reached: {cause}")).into(),
                    None,
                )));
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        let (status, body) = (
            response.status().as_u16(),
            serde_json::from_str::<Value>(&text).unwrap_or_default(),
        );
        let said = self.without_key(body["error"]["message"].as_str().unwrap_or(&text));
        let complaint = format!("the endpoint answered {status}: {:.300}", said.trim());
        let pause = response
            .headers()
            .get("retry-after")
            .and_then(|it| pause_of(it.to_str().ok()?));
        match status {
            200..=299 => reply_of(&body).context(complaint).map(Ok),
            300..=399 | 401..=405 => Err(Unusable(complaint).into()),
            _ if pause.is_some_and(|it| it > LONGEST_PAUSE) => Err(Unusable(complaint).into()),
            408 | 409 | 429 | 500.. => Ok(Err(Setback(anyhow!(complaint), pause))),
            _ => bail!(complaint),
        }
    }

    /// A request that has timed out is not sent again, since it may be charged for.
    pub fn ask(&self, messages: &[Message]) -> Result<Reply> {
        let mut body = self.fields.clone();
        body.insert("messages".to_owned(), json!(messages));
        let (body, mut tries) = (Value::from(body).to_string(), 1..TRIES);
        loop {
            match (self.send(&body)?, tries.next()) {
                (Ok(reply), _) => return Ok(reply),
                (Err(Setback(cause, _)), None) => return Err(cause),
                (Err(Setback(_, asked)), Some(number)) => {
                    std::thread::sleep(asked.unwrap_or(FIRST_PAUSE * (1 << number)))
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_seconds_or_a_date() {
        assert_eq!(pause_of("1.5"), Some(Duration::from_millis(1500)));
        assert_eq!(
            pause_of("Sun, 06 Nov 1994 08:49:37 GMT"),
            Some(Duration::ZERO)
        );
        assert!(pause_of("Fri, 31 Dec 9999 23:59:59 GMT").is_some_and(|it| it > LONGEST_PAUSE));
        assert_eq!([pause_of("-1"), pause_of("soon")], [None, None]);
    }
}
