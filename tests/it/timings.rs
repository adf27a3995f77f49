use serde_json::{Value, json};

use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

#[test]
fn the_summary_has_this_runs_hit_rate_and_nothing_when_nothing_was_built() {
    let rccl = Sandbox::rccl().with_amd_layout();
    rccl.xtask("build rccl --ninja")
        .succeeds()
        .says("0% hits (0 of 1)")
        .says("all_reduce.cpp > librccl.so")
        .says("% busy on ");
    rccl.write("src/more.cpp", "int more;")
        .xtask("build rccl --ninja")
        .succeeds()
        .says("50% hits (1 of 2)");
    rccl.xtask("build rccl --ninja --incremental --timings")
        .succeeds()
        .never_says("slowest")
        .never_says("hits")
        .says("there is no timeline");
}

#[test]
fn the_longest_chain_follows_dependencies_and_the_page_holds_ten_thousand_commands() {
    let rccl = checkout_that_runs("true");
    rccl.append(
        "CMakeLists.txt",
        r#"
        add_custom_command(OUTPUT first COMMAND sleep 4 COMMAND touch first)
        add_custom_command(OUTPUT second&amp COMMAND sleep 4 DEPENDS first)
        add_custom_command(OUTPUT alone COMMAND sleep 6)
        foreach(number RANGE 1 10000)
          add_custom_command(OUTPUT small${number} COMMAND true ${number})
          list(APPEND small small${number})
        endforeach()
        add_custom_target(everything ALL DEPENDS second&amp alone ${small})"#,
    );
    let run = rccl.xtask("build rccl --ninja -j4 --timings=out --reporter json").succeeds();
    let facts = run.events("finished")[0]["facts"].clone();
    let fact = |label: &str| {
        facts.as_array().unwrap().iter().find(|fact| fact["label"] == label).unwrap()["value"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert!(
        fact("slowest").starts_with("alone ")
            && fact("longest chain").ends_with(": first > second&amp"),
        "{facts}"
    );

    let width = "document.getElementById('bars').offsetWidth";
    let page = rccl.in_browser(
        "out/build.html",
        &format!(
            "[document.querySelectorAll('#bars > div').length, \
         [...document.querySelectorAll('.chain')].map(bar => bar.textContent), \
         Math.round(1 / {width} * (document.getElementById('zoom16').click(), {width}))]"
        ),
    );
    assert_eq!(page, json!([10_004, ["first", "second&amp"], 16]));

    let trace: Value = serde_json::from_str(&rccl.read("out/build.trace.json")).unwrap();
    let mut busy_until = std::collections::HashMap::new();
    for event in trace["traceEvents"].as_array().unwrap() {
        let [start, length, row] = ["ts", "dur", "tid"].map(|key| event[key].as_u64().unwrap());
        assert!(
            busy_until.insert(row, start + length).unwrap_or(0) <= start,
            "Perfetto drops slices that overlap"
        );
    }
}
