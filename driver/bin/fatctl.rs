fn main() -> std::process::ExitCode {
    fatcc::fatctl_main()
}
