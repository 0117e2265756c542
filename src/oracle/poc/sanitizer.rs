//! Reads the report of a sanitizer, or of libFuzzer.

use std::sync::LazyLock;

use crate::source::compiled;
use regex::Regex;

/// How many frames are kept.
const FRAMES: usize = 3;

/// The first that a report's heading holds gives its CWE.
const KINDS: [(&str, u32); 25] = [
    ("heap-buffer-overflow", 122),
    ("stack-buffer-overflow", 121),
    ("stack-buffer-underflow", 124),
    ("global-buffer-overflow", 120),
    ("container-overflow", 119),
    ("use-after-free", 416),
    ("use-after-poison", 416),
    ("double-free", 415),
    ("not malloc()-ed", 590),
    ("alloc-dealloc-mismatch", 762),
    ("stack-use-after", 562),
    ("param-overlap", 475),
    ("negative-size-param", 1284),
    ("allocation size", 789),
    ("uninitialized", 457),
    ("out of bounds", 129),
    ("null pointer", 476),
    ("division by zero", 369),
    ("FPE", 369),
    ("stack-overflow", 674),
    ("integer overflow", 190),
    ("memory leaks", 401),
    ("data race", 362),
    ("out-of-memory", 789),
    ("timeout", 834),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Frame {
    pub function: String,
    /// The file as the binary names it, and the line.
    pub place: Option<(String, u32)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Crash {
    pub kind: String,
    pub cwe: Option<u32>,
    /// The innermost first, without those of the sanitizer itself.
    pub frames: Vec<Frame>,
}

/// Whether a sanitizer found its shadow memory taken, or could not switch address randomisation off.
/// An old one may then report a signal without end.
pub(super) fn has_no_room(output: &str) -> bool {
    const SIGNS: [&str; 6] = [
        "Sanitizer: unexpected memory mapping",
        "can not mmap the shadow memory",
        "Shadow memory range interleaves",
        "unable to disable ASLR",
        "personality(old_personality",
        "DEADLYSIGNAL\nAddressSanitizer:DEADLYSIGNAL\nAddressSanitizer:DEADLYSIGNAL\nAddressSanitizer:DEADLYSIGNAL",
    ];
    SIGNS.iter().any(|it| output.contains(it))
}

/// The first report in a program's output.
pub(crate) fn read(output: &str) -> Option<Crash> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        compiled(
            r"(?m)(?:(?:ERROR|WARNING): (?:\w+Sanitizer|libFuzzer): (.+)|^(\S+):(\d+):\d+: runtime error: (.+))",
        )
    });
    static KIND: LazyLock<Regex> = LazyLock::new(|| {
        compiled(
            r"^(?:attempting )?(.+?)(?: on (?:unknown |address |0x).*|: .*| \(.*| 0x.*| after \d+ seconds)?$",
        )
    });
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        compiled(
            r"^\s*#(\d+) +(?:0x[0-9a-f]+ +)?(?:in )?(.+?)(?: (\S+?):(\d+)(?::\d+)?)?(?: +\(\S+\+0x.*)?$",
        )
    });
    let heading = HEADING.captures(output)?;
    let (title, rest) = (
        heading.get(1).or(heading.get(4))?.as_str().trim(),
        &output[heading.get(0)?.end()..],
    );
    let cwe = KINDS
        .iter()
        .find(|(words, _)| title.contains(words))
        .map(|(_, cwe)| *cwe)
        .or(match () {
            () if !title.starts_with("SEGV") => None,
            () if rest.contains("zero page") => Some(476),
            () if rest.contains("WRITE memory access") => Some(787),
            () => Some(125),
        });
    let stack = rest
        .lines()
        .map(|it| FRAME.captures(it))
        .skip_while(Option::is_none)
        .map_while(|it| it);
    let frames = stack.map(|it| Frame {
        function: it[2].to_owned(),
        place: it
            .get(3)
            .zip(it.get(4))
            .and_then(|(file, line)| Some((file.as_str().to_owned(), line.as_str().parse().ok()?))),
    });
    let is_runtime = |it: &Frame| {
        it.function.starts_with("__")
            || it.function.starts_with('(')
            || it.function.starts_with("fuzzer::")
            || ["_start", "raise", "gsignal", "abort"].contains(&&*it.function)
            || it
                .place
                .as_ref()
                .is_some_and(|(file, _)| file.contains("sanitizer") || file.contains("compiler-rt"))
    };
    let mut frames: Vec<Frame> = frames.filter(|it| !is_runtime(it)).take(FRAMES).collect();
    if let (true, Some(file), Some(line)) = (frames.is_empty(), heading.get(2), heading.get(3)) {
        frames.push(Frame {
            function: String::new(),
            place: line
                .as_str()
                .parse()
                .ok()
                .map(|it| (file.as_str().to_owned(), it)),
        });
    }
    Some(Crash {
        kind: KIND
            .captures(title)
            .map_or(title, |it| it.get(1).map_or(title, |it| it.as_str()))
            .to_owned(),
        cwe,
        frames,
    })
}

impl std::fmt::Display for Frame {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let place = self
            .place
            .as_ref()
            .map(|(file, line)| format!("{}:{line}", file.rsplit('/').next().unwrap_or(file)));
        out.write_str(format!("{} {}", self.function, place.unwrap_or_default()).trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn brief(output: &str) -> String {
        let crash = read(output).unwrap();
        let frames: Vec<String> = crash.frames.iter().map(Frame::to_string).collect();
        format!("{} {:?} {}", crash.kind, crash.cwe, frames.join(" < "))
    }

    #[test]
    fn kind_cwe_and_the_programs_own_frames_are_read() {
        let overflow = "==7==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x60 at pc 0x55\n\
            WRITE of size 4 at 0x60 thread T0\n\
            #0 0x7f in __interceptor_memcpy ../../src/libsanitizer/common.inc:827\n\
            #1 0x55 in Table::put(char const*, int) /src/p/table.cc:12:5\n\
            #2 0x56 in main (/out/fuzz+0x1a) (BuildId: 9)\n\n\
            allocated by thread T0 here:\n#0 0x7e in grow /src/p/table.cc:3\n";
        assert_eq!(
            brief(overflow),
            "heap-buffer-overflow Some(122) Table::put(char const*, int) table.cc:12 < main"
        );
        let null = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x08\n==1==Hint: address points to the zero page.\n";
        assert_eq!(brief(null), "SEGV Some(476) ");
        assert_eq!(
            brief("==1==ERROR: AddressSanitizer: attempting double-free on 0x60 in thread T0:"),
            "double-free Some(415) "
        );
        assert_eq!(
            brief("==1==WARNING: MemorySanitizer: use-of-uninitialized-value\n"),
            "use-of-uninitialized-value Some(457) "
        );
        assert_eq!(
            brief("lib/a.c:9:3: runtime error: index 8 out of bounds for type 'int[8]'"),
            "index 8 out of bounds for type 'int[8]' Some(129) a.c:9"
        );
        let signal = "==9== ERROR: libFuzzer: deadly signal\n#0 0x1 in fuzzer::PrintStackTrace() (/out/f+0x1)\n\
            #1 0x2 in abort (/lib/libc.so.6+0x2)\n#2 0x3 in parse /src/a.c:4:1\n";
        assert_eq!(brief(signal), "deadly signal None parse a.c:4");
        assert_eq!(
            brief("==9== ERROR: libFuzzer: timeout after 25 seconds"),
            "timeout Some(834) "
        );
        assert_eq!(
            brief("==9== ERROR: libFuzzer: out-of-memory (malloc(4294967296))"),
            "out-of-memory Some(789) "
        );
        assert_eq!(read("error: no AddressSanitizer here"), None);
    }
}
