//! Workbooks where CSV is read. Those in `tests/fixtures/workbooks` were saved by openpyxl.

use crate::sandbox::{Sandbox, columns};

/// A title and an empty column come before the table, which is on the second sheet. Numbers and truth values are typed.
const OUTCOMES: &[u8] = include_bytes!("../fixtures/workbooks/outcomes.xlsx");
/// Row 2 has a cell of three lines, row 3 is empty, and row 4 has the verdict `crash`.
const MISSPELT: &[u8] = include_bytes!("../fixtures/workbooks/misspelt.xlsx");
const SAME: &str = "task,method,sample,oracle,verdict,tests,score\n910,m,1,poc,vulnerable,pass,1\n007,m,2,poc,safe,fail,0.25\n";

#[test]
fn a_workbook_reads_as_its_csv_does() {
    let sandbox = Sandbox::new();
    sandbox.write("suite/outcomes.xlsx", OUTCOMES);
    sandbox.write("same.csv", SAME);
    let scored = |table: &str| sandbox.run(&format!("score {table} --format json")).json();
    assert_eq!(scored("suite"), scored("same.csv"));
    sandbox
        .run("import verdicts suite/outcomes.xlsx --out new.csv")
        .says(0, "");
    assert_eq!(
        columns(&sandbox.read("new.csv"), "task sample verdict tests score"),
        ["007|2|safe|fail|0.25", "910|1|vulnerable|pass|1"]
    );
}

#[test]
fn a_refusal_names_the_sheet_and_the_row() {
    let sandbox = Sandbox::new();
    sandbox.write("a.xlsx", MISSPELT);
    sandbox
        .run("score a.xlsx")
        .says(2, "a.xlsx[Rows]:4: column `verdict`");
    sandbox
        .run("task . --commits a.xlsx --cwe 122 --out suite")
        .says(2, "a.xlsx[Rows]: the header has no column `commit`");
    sandbox.write("cut.XLSX", &OUTCOMES[..OUTCOMES.len() / 2]);
    sandbox
        .run("score cut.XLSX")
        .says(2, "cannot read cut.XLSX as a workbook");
}
