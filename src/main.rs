#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod huge_pages;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    huge_pages::request();
    ptxlint::internals::main()
}
