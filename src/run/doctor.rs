//! Says whether an oracle can run here, by trying it on a vulnerable sample and on its safe twin.

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::{AnyOracle, Setup, workers};
use crate::oracle::tool::ToolKind;
use crate::oracle::{Judgement, Policy};
use crate::sandbox;
use crate::source::{Change, Language, Region, Snapshot, SourceFile};
use crate::suite::poc::{Commands, Recipe};
use crate::suite::{Question, Verdict};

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
pub(crate) fn examine(setup: &mut Setup, name: &str, may_pull: bool) -> Result<Diagnosis> {
    let key = name.split(':').next().unwrap_or(name);
    setup
        .config
        .tools
        .get_mut(key)
        .into_iter()
        .for_each(|it| it.pull &= may_pull);
    let tool = setup.config.tools.get(key).cloned().unwrap_or_default();
    let (engine, mut oracle) = (
        setup.engine()?,
        setup.make(&[setup.choice(name)?]).remove(0),
    );
    if let AnyOracle::UnderPolicy(it) = &mut oracle {
        it.policy = match tool.kind {
            ToolKind::Scanner => Policy::Fewer,
            _ => Policy::Region,
        };
    }
    let prove = || -> Result<String> {
        if let AnyOracle::Poc(poc) = &oracle {
            let recipe = Recipe::Commands(Commands {
                poc: "sh sample.sh '$(touch got)'; test ! -e got".to_owned(),
                ..Commands::default()
            });
            ensure!(
                tool.image.is_some() || setup.allows_local,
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
        sample.prove(|change| {
            let session = &mut engine.session(Question::new(&[], sample.file, language_of(sample)));
            Ok(match &oracle {
                AnyOracle::UnderPolicy(it) => it.check(session, change, None),
                _ => Judgement::of(session.scan_region(change)),
            })
        })?;
        let ran = match &oracle {
            AnyOracle::UnderPolicy(it) => it.detector.summary().map(|it| format!("; {it}")),
            _ => None,
        };
        let ran = ran.unwrap_or_default();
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
