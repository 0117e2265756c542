//! Lists the commands in `--help` by who uses them.

use clap::Command;

const GROUPS: [(&str, &str); 4] = [
    (
        "Comparing oracles",
        "init import generate run merge export compare score estimate learn",
    ),
    (
        "Building benchmarks",
        "task calibrate explain fit mutate trace context",
    ),
    ("Screening and gating", "screen check accept filter"),
    ("Setting up", "doctor rules schema completions clean"),
];

pub(super) fn added_to(program: Command) -> Command {
    let line = |name: &str| {
        let about = program.find_subcommand(name).and_then(Command::get_about);
        format!(
            "  {name:<13}{}\n",
            about.map(ToString::to_string).unwrap_or_default()
        )
    };
    let groups = GROUPS.map(|(title, names)| {
        format!(
            "{title}:\n{}\n",
            String::from_iter(names.split(' ').map(line))
        )
    });
    program.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}\n",
        groups.concat()
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let program = super::super::Command::command();
        let mut all = Vec::from_iter(program.get_subcommands().map(Command::get_name));
        let mut listed = Vec::from_iter(GROUPS.iter().flat_map(|it| it.1.split(' ')));
        all.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, all);
    }
}
