//! The page, in a real browser.

use super::miss;
use crate::support::Sandbox;

const NAME: &str = "<img src=x onerror='document.title=1'><b>&amp;\u{1b}[2J.hip";

#[test]
fn names_stay_text_and_both_schemes_are_drawn() {
    let sandbox = Sandbox::new();
    let events = [miss(NAME, 0, 9, "'</table><script>' changed"), miss("b.hip", 0, 3, "it is new")];
    sandbox.write("trace.json", serde_json::to_string(&events).unwrap());
    let ran = sandbox.fatctl("report trace.json --html a.html").silent();
    assert!(!ran.stdout.contains('\u{1b}'));
    let browse = |flags: &str| {
        // It may reach no host, and its sandbox does not start in a container.
        let offline = "--no-sandbox --disable-gpu '--host-resolver-rules=MAP * ~NOTFOUND'";
        let browser = sandbox.tool("chromium-headless-shell", &format!("{offline} {flags}"));
        browser.arg(sandbox.path("a.html")).ok().stdout
    };
    let document = browse("--dump-dom");
    let name = "&lt;img src=x onerror='document.title=1'&gt;&lt;b&gt;&amp;amp;\\u{1b}[2J.hip";
    assert!(document.contains(&format!("<td class=\"\">{name}</td>")), "{document}");
    assert!(document.contains(&format!("<title>compile {name} for gfx90a: 9.0 s</title>")));
    assert!(["<img", "<script", "href=", "url("].iter().all(|it| !document.contains(it)));

    // Either shows as the first pixel, which lies after the first row's filter byte.
    for (scheme, background) in [(1, [0xff; 3]), (0, [0x15, 0x18, 0x1c])] {
        browse(&format!("--blink-settings=preferredColorScheme={scheme} --screenshot=a.png"));
        let (png, mut start) = (sandbox.read("a.png"), [0; 4]);
        let data = &png[memchr::memmem::find(&png, b"IDAT").unwrap() + 4..];
        std::io::Read::read_exact(&mut flate2::read::ZlibDecoder::new(data), &mut start).unwrap();
        assert_eq!(start[1..], background);
    }
}
