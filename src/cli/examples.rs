//! The examples at the end of each command's help.

use clap::Command;

/// Each starts with the name of its command.
const EXAMPLES: [&str; 44] = [
    "init example",
    "check src/",
    "check . --region src/packet.c:40-58 --cwe 125",
    "check . --base main... --format sarif",
    "check --staged",
    "accept src/ --id 5f0c1e7a9b3d2c48 --reason trusted",
    "run example --oracle native,calibrated --out run",
    "run example --oracle joern --shard 2/8 --out shards/2",
    "run example --oracle joern --executor slurm --shards 50 --sbatch=--time=4:00:00 --out run",
    "merge shards --out run",
    "calibrate example --out queries",
    "calibrate example --oracle semgrep --out queries",
    "explain run channel-guard method-a",
    "fit example run --out fitted",
    "import secrepobench checkout --repos clones --out suite",
    "import ase data_v2.json --generated generated_code --out suite",
    "generate example --dry-run",
    "generate example --endpoint http://localhost:8080/v1 --model small --samples 5 --repair 1",
    "export example --out assembled",
    "compare run/verdicts.csv example/outcomes.csv --truth poc",
    "compare run/verdicts.csv example/outcomes.csv --truth poc --by cwe --html report.html",
    "compare run example --truth poc --aim recall=0.9",
    "score run example --by model --threshold calibrated=0.3",
    "score run/verdicts.csv example/outcomes.csv --format csv",
    "estimate plan run/verdicts.csv --budget 20% --out plan.csv",
    "estimate combine plan.csv sampled/verdicts.csv",
    "learn plan example run --per-task 5 --out plan.csv",
    "learn apply example run sampled/verdicts.csv --out learned.csv",
    "learn run example --per-task 5 --out learning",
    "screen examples/ --keep good/ --reject bad/",
    "screen examples.jsonl --code-field completion --keep good.jsonl",
    "task repo 3f2a9c1 --cwe 122 --out suite",
    "task repo 3f2a9c1 --pick --image my-gcc --build make --tests ./run-tests --find-tests --out suite",
    "mutate example --count 3 --out mutants",
    "trace repo 3f2a9c1 --cwe 125",
    "context . --base main --format markdown",
    "filter results.sarif --region src/packet.c:40-58",
    "rules list",
    "rules test --rules my-rules",
    "doctor --oracle semgrep",
    "clean",
    "schema task",
    "completions bash",
    "completions zsh",
];

pub(super) fn added_to(program: Command) -> Command {
    program.mut_subcommands(|command| {
        let own = EXAMPLES
            .iter()
            .filter(|it| it.split(' ').next() == Some(command.get_name()));
        let lines: String = own.map(|it| format!("\n  secoracle {it}")).collect();
        let note = command.get_after_help().map(|it| format!("{it}\n\n"));
        command.after_help(format!("{}Examples:{lines}", note.unwrap_or_default()))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    use super::*;

    #[test]
    fn each_command_has_an_example_and_each_example_parses() {
        let program = super::super::Command::command();
        let shown = EXAMPLES.map(|it| {
            let words = ["secoracle"].into_iter().chain(it.split(' '));
            program
                .clone()
                .try_get_matches_from(words)
                .unwrap()
                .subcommand_name()
                .unwrap()
                .to_owned()
        });
        assert_eq!(
            BTreeSet::from(shown),
            program
                .get_subcommands()
                .map(|it| it.get_name().to_owned())
                .collect()
        );
    }
}
