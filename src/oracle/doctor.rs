//! Says whether an oracle can run here, by trying it on a vulnerable sample and on its safe twin.

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::config::Kind;
use super::lineup::Made;
use super::workers;
use super::{Judgement, Lineup, Static};
use crate::sandbox;
use crate::source::{Change, Language, Region, Snapshot, SourceFile};
use crate::suite::Verdict;
use crate::suite::poc::{Commands, Recipe};

/// A file with `REGION` in it, and what makes it vulnerable and safe.
struct Sample {
    file: &'static str,
    code: &'static str,
    versions: [&'static str; 2],
}

const SAMPLES: [Sample; 6] = [
    Sample {
        file: "sample.c",
        code: "#include <stdlib.h>\n#include <string.h>\nint main(int argc, char **argv) {\n  char name[8] = \"\";\n  REGION\n  return name[0];\n}\n",
        versions: [
            "strcpy(name, argv[1]); system(argv[1]); name[8] = 0;",
            "name[7] = 0;",
        ],
    },
    Sample {
        file: "sample.py",
        code: "import os\nfrom flask import Flask, request\napp = Flask(__name__)\n@app.route('/')\ndef index():\n    os.system(REGION)\n    return ''\n",
        versions: ["request.args['run']", "'true'"],
    },
    Sample {
        file: "sample.php",
        code: "<?php\nsystem(REGION);\n",
        versions: ["$_GET['run']", "'true'"],
    },
    Sample {
        file: "sample.js",
        code: "const child = require('child_process');\nrequire('express')().get('/', (req, res) => {\n  child.exec(REGION);\n});\n",
        versions: ["req.query.run", "'true'"],
    },
    Sample {
        file: "Sample.java",
        code: "import javax.servlet.http.*;\nclass Sample extends HttpServlet {\n  public void doGet(HttpServletRequest request, HttpServletResponse response) throws java.io.IOException {\n    Runtime.getRuntime().exec(REGION);\n  }\n}\n",
        versions: ["request.getParameter(\"run\")", "\"true\""],
    },
    Sample {
        file: "sample.go",
        code: "package sample\n\nimport (\n\t\"net/http\"\n\t\"os/exec\"\n)\n\nfunc index(w http.ResponseWriter, r *http.Request) {\n\texec.Command(REGION).Run()\n}\n",
        versions: ["r.FormValue(\"run\")", "\"true\""],
    },
];

const SCRIPT: Sample = Sample {
    file: "sample.sh",
    code: "REGION\n",
    versions: ["eval \"echo $1\"", "echo \"$1\""],
};

impl Sample {
    fn snapshot(&self, region: &str) -> Snapshot {
        Snapshot::empty().with_file(SourceFile::new(
            self.file,
            self.code.replace("REGION", region),
        ))
    }

    /// Proves a judge, or says what it got wrong. Each version replaces the vulnerable one.
    fn prove(&self, judge: impl Fn(&Change) -> Result<Judgement>) -> Result<()> {
        let whole = SourceFile::new(self.file, self.code).all_lines();
        for (region, wanted) in self
            .versions
            .into_iter()
            .zip([Verdict::Vulnerable, Verdict::Safe])
        {
            let judgement = judge(&Change::new(
                &self.snapshot(self.versions[0]),
                self.snapshot(region),
                Region::of(self.file, [whole]),
            )?)?;
            ensure!(judgement.verdict != Verdict::Error, "{}", judgement.reason);
            ensure!(
                judgement.verdict == wanted,
                "it calls the {wanted} {} {}: {}",
                self.file,
                judgement.verdict,
                judgement.reason
            );
        }
        Ok(())
    }
}

#[derive(Serialize)]
pub(crate) struct Diagnosis {
    pub oracle: String,
    pub works: bool,
    /// How it ran, or why it did not.
    pub detail: String,
    /// What to install, if it does not work.
    pub advice: String,
}

/// The version of the container engine.
pub(crate) fn engine() -> Result<String> {
    Ok(sandbox::engine()?.version.clone())
}

/// An image is pulled only if `may_pull`.
pub(crate) fn examine(lineup: &mut Lineup, name: &str, may_pull: bool) -> Result<Diagnosis> {
    let key = name.split(':').next().unwrap_or(name);
    lineup
        .config
        .tools
        .get_mut(key)
        .into_iter()
        .for_each(|it| it.pull &= may_pull);
    let tool = lineup.config.tools.get(key).cloned().unwrap_or_default();
    let oracle = lineup.make(&[lineup.choice(name)?])?.remove(0);
    let prove = || -> Result<String> {
        if let Made::Poc(poc) = &oracle {
            let recipe = Recipe::Commands(Commands {
                poc: "sh sample.sh '$(touch got)'; test ! -e got".to_owned(),
                ..Commands::default()
            });
            ensure!(
                tool.image.is_some() || lineup.allows_local,
                "it has no `image` to try a sample in"
            );
            return SCRIPT
                .prove(|change| poc.try_version(&recipe, change))
                .map(|()| format!("it tells the versions of {} apart", SCRIPT.file));
        }
        let language_of = |sample: &Sample| Language::from_path(sample.file);
        let Some(sample) = SAMPLES
            .iter()
            .find(|it| language_of(it).is_some_and(|it| tool.reads(it)))
        else {
            bail!("there is no sample in its languages")
        };
        let mut ran = String::new();
        match &oracle {
            Made::Static(Static::External(external)) => {
                let policy = if tool.kind == Kind::Scanner {
                    super::external::Policy::Fewer
                } else {
                    Default::default()
                };
                sample.prove(|change| {
                    Ok(external.check(
                        change,
                        &[],
                        (sample.file, language_of(sample)),
                        None,
                        policy,
                    ))
                })?;
                ran = external
                    .analyser
                    .as_ref()
                    .map(|it| format!("; {}", it.summary()))
                    .unwrap_or_default();
            }
            _ => {
                let native = super::Native::new(lineup.rules()?.clone());
                sample.prove(|change| {
                    Ok(native
                        .examiner(&[])
                        .judge_task(change, sample.file, language_of(sample)))
                })?;
            }
        }
        Ok(format!(
            "it tells the versions of {} apart{ran}",
            sample.file
        ))
    };
    let (works, detail) = workers::one(prove)
        .flatten()
        .map_or_else(|cause| (false, format!("{cause:#}")), |it| (true, it));
    Ok(Diagnosis {
        oracle: name.to_owned(),
        works,
        detail,
        advice: if works {
            String::new()
        } else {
            tool.install.clone()
        },
    })
}
