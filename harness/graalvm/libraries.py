"""What the audit knows of Java libraries, from libraries.toml."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct


class Serializer(Struct, frozen=True):
    name: str
    package: str  # a pattern, as the library may have been moved
    model: Literal["bean", "gson"]  # of which members it uses
    writes: set[str]  # its methods that write an Object
    reads: set[str]  # and those that read a type
    tunes: set[str]  # those after which it reads other members than usual
    takes_over: set[str]  # those that give a class, or any class, code of its own
    symptoms: tuple[str, str]  # in writing, and in reading

    def owns(self, name: str) -> bool:
        return re.search(self.package, name) is not None


class OptionParser(Struct, frozen=True):
    name: str
    prefix: str  # of the names below, in whatever package the library was moved to
    engine: str  # the class that does its work
    annotations: set[str]


class Containers(Struct, frozen=True):
    """The methods of collections, streams and the like, by where they pass a value."""

    adds: set[str]
    returns_content: set[str]
    returns_arguments: set[str]
    takes_keys: set[str]  # every other argument is a key
    collects_all: set[str]  # collectors that keep each element


class Libraries(Struct, frozen=True):
    well_known: tuple[str, ...]  # a jar that holds one of these is taken to bundle its libraries
    shading_packages: set[str]  # into which a build moves its libraries
    hosts: set[str]  # under these, the next name is a project's and not a module's
    resource_loaders: set[str]  # methods of a class, a class loader or a module
    generators: dict[str, str]  # frameworks that add metadata during the build, by package
    containers: Containers
    serializers: list[Serializer]
    option_parsers: list[OptionParser]


@cache
def libraries() -> Libraries:
    return msgspec.toml.decode(Path(__file__).with_name("libraries.toml").read_bytes(), type=Libraries)
