fn main() -> std::process::ExitCode {
    fatcc::fatcc_main()
}
