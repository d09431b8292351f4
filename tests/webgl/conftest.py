import pytest

import glbackend as gl


@pytest.fixture(scope="module")
def saved(page, tmp_path_factory):
    """Saves a model, and gives a function that runs statements which have its `load`."""

    def save(function, *examples, **options):
        folder = tmp_path_factory.mktemp("model")
        gl.save_webgl(folder, function, *examples, **options)

        def script(statements, **values):
            source = f"""async (address, {{ {", ".join(values)} }}) => {{
                const module = await import(address + "/model.js"), models = [];
                const keep = (model) => models.push(model) && model;
                const load = (...given) => module.load(...given).then(keep);
                try {{ return await (async () => {{ {statements} }})(); }}
                finally {{ models.forEach((model) => model.dispose()); }}
            }}"""
            return page.call(source, script.address, values)

        script.folder, script.address = folder, page.serve(folder)
        return script

    return save
