/// The analysis makes and drops many small values, and so does the parser, which gets it as `malloc`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    secoracle::main()
}
