//! TLS, client certificates and tokens, through HAProxy.

use std::fs;
use std::process::Command;

use tonic::Code;

use super::proxy::{Proxy, Reply};
use super::server::{Server, installed};
use super::team::{Team, casd, jobs};
use crate::support::{Cmd, holds};

const TOKEN: &str = "s3cret-t0ken==";

/// Makes `NAME.pem` and `NAME.key`, signed by `issuer` or else by itself.
fn certify(team: &Team, name: &str, issuer: Option<&str>) {
    let signing = issuer.map_or(String::new(), |issuer| {
        format!(
            "-CA {issuer}.pem -CAkey {issuer}.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=IP:127.0.0.1"
        )
    });
    let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
    team.tool("openssl", &format!("req -x509 {key} -subj /CN={name} {signing} -out {name}.pem"))
        .ok();
}

/// Lets in only those with a certificate from `ca` and the token.
fn haproxy(team: &Team, behind: &Server) -> Server {
    certify(team, "ca", None);
    certify(team, "server", Some("ca"));
    certify(team, "client", Some("ca"));
    team.write("both.pem", team.text("server.pem") + &team.text("server.key"));
    Server::start(|dir, port| {
        let (both, ca, behind) = (team.path("both.pem"), team.path("ca.pem"), behind.port);
        let config = format!(
            "global\n maxconn 64\n\
             listen team\n mode http\n timeout connect 60s\n timeout client 60s\n timeout server 60s\n \
             bind 127.0.0.1:{port} ssl crt {both:?} ca-file {ca:?} verify required alpn h2\n \
             http-request deny unless {{ req.fhdr(authorization) -m str \"Bearer {TOKEN}\" }}\n \
             server casd 127.0.0.1:{behind} proto h2\n"
        );
        fs::write(dir.join("haproxy.cfg"), config).unwrap();
        let mut command = Command::new(installed("haproxy"));
        command.args(["-db", "-f"]).arg(dir.join("haproxy.cfg"));
        command
    })
}

fn with_token(command: Cmd) -> Cmd {
    command.env("FATCC_REMOTE_HEADERS", format!("x-team=gpu,Authorization=Bearer {TOKEN}"))
}

#[test]
fn only_the_right_roots_certificate_and_token_get_through() {
    let server = casd();
    let mut team = Team::new(String::new(), "exec");
    let proxy = haproxy(&team, &server);
    team.url = format!("grpcs://127.0.0.1:{}", proxy.port);
    let identified = |command: Cmd| {
        command
            .env("FATCC_REMOTE_CERT", team.path("client.pem"))
            .env("FATCC_REMOTE_KEY", team.path("client.key"))
    };
    let trusting = |machine| team.build(machine).env("FATCC_REMOTE_CA", team.path("ca.pem"));
    team.finishes(with_token(identified(trusting("ann")))).says("ran on a worker");
    // This is how the system's roots are named on a system that keeps them elsewhere.
    let by_system = team.build("bob").env("SSL_CERT_FILE", team.path("ca.pem"));
    assert_eq!(jobs(&team.finishes(with_token(identified(by_system))), "remote hit"), 3);

    certify(&team, "stranger", None);
    let wary = trusting("cy").env("FATCC_REMOTE_CA", team.path("stranger.pem"));
    team.survives(with_token(identified(wary))).says("UnknownIssuer").says("FATCC_REMOTE_CA");
    team.survives(with_token(trusting("di"))).omits("remote hit");
    team.survives(identified(trusting("ed"))).says("denied access").says("FATCC_REMOTE_HEADERS");

    // A corrected setting works at once.
    team.edit(2);
    let corrected = with_token(identified(trusting("ed"))).env("FATCC_REMOTE_MODE", "cache");
    assert_eq!(jobs(&team.finishes(corrected), "uploaded"), 3);

    team.edit(3);
    let pasted = identified(trusting("ed")).env("FATCC_REMOTE_KEY", team.text("client.key"));
    team.survives(pasted).says("FATCC_REMOTE_KEY cannot be read").omits("PRIVATE KEY");
    team.edit(4);
    let no_key = identified(trusting("ed")).env("FATCC_REMOTE_KEY", team.path("ca.pem"));
    team.survives(no_key).says("take PEM files");
}

#[test]
fn a_token_shows_nowhere_and_is_in_no_key() {
    let server = casd();
    let mut team = Team::new(server.url(), "cache");
    team.finishes(with_token(team.build("ann")));
    assert_eq!(jobs(&team.builds("bob"), "remote hit"), 3);

    let telltale = Proxy::new(&server, |call| {
        let token = call.headers["authorization"].to_str().unwrap();
        Reply::error(Code::FailedPrecondition, &format!("'{token}' has expired"))
    });
    team.url = telltale.url.clone();
    let build = team.build("cy").arg("-v").env("FATCC_TRACE", team.path("trace.json"));
    team.survives(with_token(build)).says("has expired").omits(TOKEN);
    with_token(team.ctl("cy", "doctor")).fails().prints("has expired").omits(TOKEN);
    assert!(holds(&team.read("trace.json"), "has expired"));
    let search = team.tool("grep", "-r -l -F").arg(TOKEN).arg(".").arg(server.path("store")).run();
    assert_eq!(search.status.code(), Some(1), "{search}");

    let malformed = team.build("di").env("FATCC_REMOTE_HEADERS", format!("Bearer {TOKEN}"));
    team.survives(malformed).says("entry 1 of FATCC_REMOTE_HEADERS").omits("s3cret");
    let in_address = team.build("di").env("FATCC_REMOTE", format!("grpcs://me:{TOKEN}@127.0.0.1"));
    in_address.fails().says("FATCC_REMOTE must be grpc://").omits("s3cret");
}
