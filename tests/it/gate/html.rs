//! The tests that need a browser are ignored by default. `CHROMIUM` names it, if it is not
//! `chromium`: `cargo test --test it html -- --ignored`.

use std::process::Command;

use regex::Regex;

use super::project::{KERNELS, Project, with_strided_load};

fn page(ptx: &str) -> String {
    Project::with(&[("k.ptx", ptx)]).run("report k.ptx --format html").exits(0).stdout
}

#[test]
fn a_page_has_every_part_and_links_only_to_itself() {
    let page = page(&with_strided_load(KERNELS));
    for (part, times) in [
        ("<section", 3),
        ("Live 32-bit words", 3),
        ("Occupancy by block size", 3),
        (r#"<svg class="cfg""#, 3),
        ("a 32-way bank conflict</figcaption>", 1),
        (">×32</tspan>", 1),
        ("32 sectors where 4 would do</figcaption>", 1),
    ] {
        assert_eq!(page.matches(part).count(), times, "{part}");
    }
    for link in Regex::new(r#"(?:href|src)="([^"]*)""#).unwrap().captures_iter(&page) {
        let id = link[1].strip_prefix('#').expect("a link leaves the page");
        assert_eq!(page.matches(&format!(r#"id="{id}""#)).count(), 1, "{id}");
    }
}

/// Runs `script` in the page after its own script, and gives the words that it passes to `say`.
fn in_browser(page: &str, script: &str) -> String {
    const HELPERS: &str = "
        const say = (word) => { document.body.dataset.said = `${document.body.dataset.said ?? ''} ${word}`; };
        const shown = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
        const click = (selector, text) => shown(selector).find((it) => it.textContent.includes(text)).click();
        const firstRow = () => shown('tbody a')[0].textContent;";
    let probe = format!("<script type=module>{HELPERS}{script}</script></body>");
    let project = Project::with(&[("page.html", &page.replace("</body>", &probe))]);
    // The page is our own, and Chromium's sandbox does not start in most containers.
    let output = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"])
        .arg(format!("--user-data-dir={}", project.path("profile").display()))
        .arg(project.path("page.html"))
        .output()
        .expect("cannot start the browser; set CHROMIUM");
    let dom = String::from_utf8_lossy(&output.stdout);
    let said = Regex::new(r#"<body data-said=" ([^"]*)""#).unwrap().captures(&dom);
    said.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)))[1].to_owned()
}

#[test]
#[ignore = "needs Chromium"]
fn a_reader_sorts_filters_and_follows_a_finding() {
    let script = "
        click('th button', 'function'); say(firstRow());
        click('th button', 'shared'); say(firstRow());
        click('th button', 'shared'); say(firstRow() === 'demo::transpose');
        filter.value = 'bank-conflict'; filter.dispatchEvent(new Event('input'));
        say(shown('tbody tr').length); say(shown('section').length);
        click('tbody a', 'transpose'); say(shown('section').length); say(shown('table').length);
        dispatchEvent(new Event('hashchange')); say(shown('svg.cfg rect').length); say(shown('svg.lanes').length);
        click('.findings a', 'line'); say(shown('mark:target')[0].textContent.includes('ld.shared'));
        click('section a', 'All functions'); say(shown('table').length);";
    assert_eq!(in_browser(&page(KERNELS), script), "copy demo::transpose false 1 0 1 0 1 1 true 1");
}

#[test]
#[ignore = "needs Chromium"]
fn three_thousand_kernels_can_be_sorted_and_opened() {
    let project = Project::with(&[]);
    (0..1000).for_each(|index| project.write(&format!("{index}.ptx"), KERNELS));
    let script = "
        say(shown('tbody tr').length);
        click('th button', 'warnings'); say(firstRow());
        shown('tbody a').at(-1).click(); say(shown('section').length);";
    let page = project.run("report . --format html").stdout;
    assert_eq!(in_browser(&page, script), "3000 demo::transpose 1");
}
