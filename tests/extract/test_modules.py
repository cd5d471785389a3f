import json

import pytest

from tests.extract.pages import SITE, extract, links

JS = "text/javascript"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("import {menu} from './parts/menu.js'", "parts/menu.js"),
        ('import "./a"\nimport*as b from"../b";export*from"/c";import d from "react"', "a /b /c"),
        ("import(`./a`);import(/* chunk */ './b', {});import('./c' + n);import(`./${d}`)", "a b"),
        ("// import './a'\n/* import('./b') */ x = \"import './c'\" + `import './d'`", ""),
        (
            "x = /['\"/]/; import('./a'); y = b / 2; import('./b'); z = i++ / 3; import('./c')",
            "a b c",
        ),
        ("x = `a${ {b: import('./a')} }'c${`d`}`; import('./b'); x.import('./c')", "a b"),
        (
            "new URL('a.wasm', import.meta.url); new URL('.', import.meta.url); new URL('b', c)",
            "a.wasm",
        ),
        ("new Worker(new URL(`/w.js`, `` + import.meta.url))", "/w.js"),
        ("importScripts('a.js', \"b.js\"); fetch('/guess.json')", "a.js b.js"),
        (
            'const __vite__mapDeps=(i,m=__vite__mapDeps,d=(m.f||(m.f=["dir/a.js","dir/a.css"])));'
            'import("./a.js")',
            "a.js a.css",
        ),
    ],
)
def test_what_a_script_names(script, expected):
    assert links(script, JS) == {f"E {name}" for name in expected.split()}


@pytest.mark.parametrize("gap", ["", " ", "\n\t", "/* c */", " // c\n"])
@pytest.mark.parametrize("quote", ["'", '"', "`"])
@pytest.mark.parametrize(
    "script",
    [
        "import~'/a'",
        "import~'\\/a'",
        f"import~'{SITE}a'",
        "export * from~'../a'",
        "import~(~'/a'~)",
        "new Worker~(~'/a')",
        "navigator.serviceWorker~?.register~('/a')",
        "CSS.paintWorklet.addModule~('/a')",
        "importScripts~(~'/a')",
        "new URL~(~'/a', import.meta.url)",
    ],
)
def test_each_way_to_load_is_found_by_itself(script, quote, gap):
    assert links(script.replace("'", quote).replace("~", gap), JS) == {"E /a"}


def test_a_worker_is_relative_to_the_page():
    script = "new Worker('w.js'); navigator.serviceWorker.register('/sw.js')"
    assert links(script, JS, hops="LE", via=SITE + "app/") == {"E /app/w.js", "E /sw.js"}
    assert links(script, JS, hops="EE", via=SITE + "lib/main.js") == {"E /sw.js"}


def test_inline_scripts_and_import_maps():
    mapped = {"imports": {"a": "./a.js", "lib/": "/lib/"}, "scopes": {"/x/": {"a": "/b.js"}, "": 1}}
    markup = (
        f"<base href=/v/><script type=importmap>{json.dumps(mapped)}</script>"
        "<script type=module>import './c.js'</script><script>new Worker('d.js')</script>"
        "<script type=text/plain>import './no.js'</script><script type=importmap>[</script>"
    )
    assert links(markup) == {"E /v/a.js", "E /b.js", "E /v/c.js", "E /v/d.js"}


@pytest.mark.parametrize("unit", ["`${", "/[", "/*a", "'\\", "importScripts('a',"])
def test_broken_scripts_are_read_in_one_pass(unit):
    assert links("import './a';" + unit * 100_000, JS) == {"E a"}


@pytest.mark.parametrize(
    ("name", "media"),
    [("m", "application/manifest+json"), ("manifest-1a.json", "application/json")],
)
def test_a_web_manifest(name, media):
    shortcut = {"url": "/new", "icons": [{"src": "b.png"}]}
    manifest = {"start_url": "/?app", "icons": [{"src": "a.png"}, 1], "shortcuts": [shortcut, 1]}
    found = links(json.dumps(manifest), media, url=f"{SITE}dir/{name}")
    assert found == {"L /?app", "L /new", "E a.png", "E b.png"}
    assert not extract(json.dumps(manifest), "application/json").links
