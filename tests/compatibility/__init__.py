"""Tests that the data, messages and names of release 0.1.0 still work.

`python -m tests.compatibility.generate` writes data/ with the code of that release. The tests use only public
interfaces, so no refactoring should need to change them or data/.

    application.py   a user's flows, deployed before and after the upgrade
    scenario.py      drives the release into every stored state (with released_patches.py, it uses 0.1.0's internals)
    snapshot.py      reads all runs and settings through the Python API
    names.py         lists the public names
    storage.py       saves and restores the databases and the broker
"""
