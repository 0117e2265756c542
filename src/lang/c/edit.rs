//! Makes a version of the main file from an earlier one, by reading only the lines that differ.

use std::rc::Rc;
use std::sync::Arc;

use super::preprocess::{Lines, Output};
use super::shift::Shift;
use super::token::{MAX_TOKENS, Scanner};
use super::tree::changed;
use super::unit::Unit;
use crate::ir::FileId;
use crate::source::SourceFile;

/// The main file as it is written, and what comes after its prelude as it is expanded.
#[derive(Clone)]
pub struct MainFile {
    pub source: Arc<SourceFile>,
    pub written: Rc<Lines>,
    pub preprocessed: Rc<Output>,
    pub unit: Rc<Unit>,
}

impl MainFile {
    /// Whether text that is added later could end a comment or a string that this one leaves open.
    pub fn leaves_open(&self) -> bool {
        self.written.tokens.windows(2).any(|pair| {
            let (first, next) = (&pair[0].text, &pair[1].text);
            !pair[1].after_space
                && (first == "/" && next.starts_with('*')
                    || first.ends_with('R') && next.starts_with('"'))
        })
    }

    /// What reading `source` whole would give, and whether only the body of one function differs.
    /// `None` unless the two differ after the `wanted` offsets alone, and in no directive.
    pub fn edited(&self, source: Arc<SourceFile>, wanted: &[u32]) -> Option<(MainFile, bool)> {
        let (written, stretch) = (&*self.written, self.preprocessed.stretch.as_ref()?);
        let change = changed(&self.source.text, &source.text);
        let index_at = |end: u32| written.tokens.partition_point(|it| it.span.start < end);
        // An open quote looks as far as the end of its line.
        let mut before = stretch
            .rests
            .iter()
            .rev()
            .filter(|it| (it.0 as usize) < change.start);
        let &(start, out_start) = before.find(|it| {
            let next = written.tokens.get(index_at(it.0));
            next.is_some_and(|it| it.starts_line && it.span.start as usize <= change.start)
        })?;
        let &(end, out_end) = stretch.rests.iter().find(|it| it.0 as usize > change.end)?;
        let old = index_at(start)..index_at(end);
        let line = written
            .lines
            .partition_point(|it| it.tokens.end <= old.start);
        if written.lines[line].tokens.end < old.end
            || written.lines[line].is_directive
            || wanted.iter().any(|it| *it as usize > change.start)
        {
            return None;
        }

        let by = source.text.len() as isize - self.source.text.len() as isize;
        let bytes = Shift {
            from: end as usize,
            by,
        };
        let end = bytes.at(end as usize);
        let found = Scanner::resuming(&source.text, start as usize).take(MAX_TOKENS);
        let new = found.take_while(|it| it.bytes.start < end);
        let new = Vec::from_iter(new.map(|it| it.token(&source.text, FileId::MAIN)));
        if new.iter().any(|it| it.starts_line && it.is("#")) {
            return None;
        }
        let (preprocessed, expanded) = self.preprocessed.with(&new, start..end as u32, bytes)?;
        let out = out_start..out_end;
        if (written.tokens.len() + new.len()).max(self.unit.tokens().len() + expanded.len())
            > MAX_TOKENS
        {
            return None;
        }
        let (in_written, in_out) = (
            Shift::replacing(&old, new.len()),
            Shift::replacing(&out, expanded.len()),
        );
        let tokens = bytes.spliced(self.unit.tokens(), &out, expanded);
        let (unit, is_within_body) = self.unit.edited(tokens, out.start, in_out, bytes);
        let written = written.edited(bytes.spliced(&written.tokens, &old, new), in_written, bytes);
        let file = MainFile {
            source,
            written: Rc::new(written),
            preprocessed: Rc::new(preprocessed),
            unit: Rc::new(unit),
        };
        Some((file, is_within_body))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::lang::c::{Project, Workspace};
    use crate::source::{Language, Snapshot};

    const PIECES: [&str; 20] = [
        "a = 1;",
        "TWICE(a);",
        "TWICE(",
        ")",
        "\n",
        "\n",
        "{",
        "}",
        "} int g() {",
        "/*",
        "*/",
        "//",
        "\"",
        "\\\n",
        "\n#define a b\n",
        "\n#if 0\n",
        "\n#endif\n",
        "typedef int a;",
        "class A { public: };",
        "__LINE__",
    ];
    const START: &str = "#define TWICE(x) (x + x)\nint f(int a) {\n  a++;\n  a++;\n";

    fn open(workspace: &mut Workspace, block: &str) -> Project {
        let text = format!(
            "{START}{block}\n  a--;\n  return TWICE(a);\n}}\nint h() {{ return __LINE__; }}\n"
        );
        let (main, wanted) = (Arc::new(SourceFile::new("a.h", text)), [START.len() as u32]);
        workspace.open(&Snapshot::empty(), main, Language::C, &[], &wanted)
    }

    fn shown(project: &Project) -> String {
        let unit = &project.main.unit;
        let items = Vec::from_iter(unit.own_items().map(|it| it.get()));
        let (written, taken) = (&project.written.tokens, &project.preprocessed.taken);
        format!("{:?}", (written, taken, unit.tokens(), items, unit.cpp))
    }

    #[test]
    fn a_changed_statement_is_read_alone() {
        let first = open(&mut Workspace::new(Arc::default()), "a = 1;");
        let file = MainFile {
            source: first.files.source(FileId::MAIN),
            written: first.written.clone(),
            preprocessed: first.preprocessed.clone(),
            unit: first.main.unit.clone(),
        };
        let edited = |block| {
            let text = file.source.text.replace("a = 1;", block);
            let found = file.edited(SourceFile::new("a.h", text).into(), &[START.len() as u32]);
            found.map(|(_, is_within_body)| is_within_body)
        };
        assert_eq!(edited("a = TWICE(2);"), Some(true));
        assert_eq!(edited("a;\n#undef TWICE"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, ..crate::source::seeded() })]

        #[test]
        fn no_version_depends_on_the_earlier_one(
            blocks in prop::array::uniform2(prop::collection::vec(prop::sample::select(&PIECES[..]), 0..4)),
        ) {
            let [old, new] = blocks.map(|it| it.join(" "));
            let [mut used, mut fresh] = [(); 2].map(|()| Workspace::new(Arc::default()));
            open(&mut used, &old);
            prop_assert_eq!(shown(&open(&mut used, &new)), shown(&open(&mut fresh, &new)));
        }
    }
}
