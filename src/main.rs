fn main() -> std::process::ExitCode {
    secoracle::main()
}
