import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'"(.+)"', (HERE / "jobs/warcloop/version.py").read_text("utf-8"))[0]

setup(
    name="warcloop",
    version=VERSION,
    description="A batch web crawler whose memory is its archive",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    package_dir={"": "jobs"},
    packages=find_packages("jobs"),
    package_data={"warcloop": ["py.typed", "report/templates/*", "mapreduce/*.sh", "browser/*.js"]},
    entry_points={"console_scripts": ["warcloop = warcloop.cli:main"]},
    install_requires=[
        "boto3>=1.36",
        "brotli>=1.2",
        "can-ada>=3",
        "click>=8.2",
        "deflate>=0.8.1",
        "duckdb>=2.0.1",
        "fsspec>=2024.2",
        "isal>=1.7",
        "jinja2>=3.1",
        # Unmaintained, and mapreduce/runners.py leans on its private hooks.
        "mrjob==0.7.4",
        "m3u8>=6",
        "msgspec>=0.19",
        "packaging>=24",
        "publicsuffixlist>=1",
        "pycurl>=7.49",
        "pypdf[crypto]>=7.4",
        "regex>=2024.4",
        "rich>=13",
        "turbohtml>=1.17.5",
        "warcio>=1.7.5",
        "zstandard>=0.23",
        # mrjob imports two modules that Python has since dropped.
        'standard-distutils; python_version>="3.12"',
        'standard-pipes; python_version>="3.13"',
    ],
    extras_require={
        "browser": ["playwright>=1.66"],
        "spark": ["pyspark>=4"],
        "dev": [
            "asyncssh",  # With pyftpdlib, the servers that SFTP and FTP are tested against.
            "build",
            "flask",  # With flask-cors, all that moto's server needs for our services.
            "flask-cors",
            "import-linter",
            "moto[s3]",
            "mypy",
            "playwright",
            "pyftpdlib",
            "pyarrow>=15",  # The first release exports Parquet with it, in the benchmarks.
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "surt",  # The oracle for our index keys, and the release needs it.
            "selectolax>=1",  # With w3lib, for the tests that run the first release.
            "trustme",
            "types-pycurl",
            "types-regex",
            "w3lib>=2.6",
        ],
    },
    classifiers=[
        "Operating System :: POSIX",
        "Programming Language :: Python :: 3.11",
        "Programming Language :: Python :: 3.12",
        "Programming Language :: Python :: 3.13",
        "Topic :: Internet :: WWW/HTTP :: Indexing/Search",
        "Topic :: System :: Archiving",
    ],
)
