//! `--threat`

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::engine::Engine;
use crate::rules::Threat;

#[derive(Args, Clone)]
pub(super) struct Threats {
    /// Where untrusted data comes from; +NAME adds to the default [default: remote,stored,parameters; `screen` adds input and unseen]
    #[arg(long = "threat", value_name = "NAME", value_delimiter = ',', value_parser = parser())]
    given: Vec<Given>,
}

#[derive(Clone)]
struct Given {
    threat: Threat,
    adds: bool,
}

fn parser() -> impl TypedValueParser<Value = Given> {
    const ADDED: [&str; Threat::ALL.len()] = [
        "+remote",
        "+stored",
        "+parameters",
        "+local",
        "+input",
        "+unseen",
    ];
    let plain = Threat::ALL.iter().filter_map(ValueEnum::to_possible_value);
    let added = ADDED.map(|it| PossibleValue::new(it).hide(true));
    PossibleValuesParser::new(plain.chain(added)).try_map(|name| {
        let adds = name.starts_with('+');
        Threat::from_str(name.trim_start_matches('+'), false).map(|threat| Given { threat, adds })
    })
}

impl Threats {
    /// One `+` is enough, so that `+local,unseen` adds both.
    fn keeps_defaults(&self) -> bool {
        self.given.is_empty() || self.given.iter().any(|it| it.adds)
    }

    /// Empty if the flag is not given, which stands for the engine's defaults.
    pub fn chosen(&self) -> Vec<Threat> {
        self.over(&[])
    }

    /// The same where there are other defaults, unless those are empty.
    pub fn over(&self, defaults: &[Threat]) -> Vec<Threat> {
        let mut all = match defaults {
            _ if !self.keeps_defaults() => Vec::new(),
            [] if !self.given.is_empty() => Engine::THREATS.to_vec(),
            _ => defaults.to_vec(),
        };
        for Given { threat, .. } in &self.given {
            if !all.contains(threat) {
                all.push(*threat);
            }
        }
        all
    }
}
