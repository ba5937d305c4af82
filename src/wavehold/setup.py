"""For colcon. pip installs the same package from pyproject.toml at the root."""

from setuptools import find_packages, setup

setup(
    name="wavehold",
    version="0.5.0",
    packages=find_packages(include=["wavehold*"]),
    package_data={
        "": ["py.typed", "*.html", "page/*", "config/**/*.yaml", "*.safetensors", "msg/*.msg"]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/wavehold"]),
        ("share/wavehold", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["wavehold = wavehold.cli.app:main"]},
)
