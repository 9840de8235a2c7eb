"""Facts of a Windows file."""

from mmap import mmap
from pathlib import Path

from lief import PE

from harness.release.binary.facts import Damaged, Facts, add_graalvm, as_text, require_length

_ARCHITECTURES = {"AMD64": "x64", "ARM64": "arm64", "I386": "x86", "ARMNT": "armv7"}
# Part of every Windows 10 and 11. The Visual C++ runtime (VCRUNTIME, MSVCP) is not.
_SYSTEM_DLLS = """
    aclui activeds advapi32 advpack authz avrt bcrypt bcryptprimitives bluetoothapis bthprops cabinet cfgmgr32
    cldapi clusapi combase comctl32 comdlg32 coremessaging credui crypt32 cryptbase cryptnet cryptsp cryptui
    d2d1 d3d10 d3d11 d3d12 d3d9 d3dcompiler_47 davclnt dbgcore dbgeng dbghelp dcomp ddraw dhcpcsvc dhcpcsvc6
    dinput8 dnsapi dsound dsrole dwmapi dwrite dxcore dxgi dxva2 esent fltlib fontsub fwpuclnt gdi32 gdiplus
    glu32 hid httpapi icu icuin icuuc imagehlp imm32 iphlpapi kernel32 kernelbase ktmw32 logoncli mmdevapi mpr
    msacm32 mscms mscoree msctf msdelta msi msimg32 msvcp_win msvcrt mswsock ncrypt netapi32 netshell netutils
    ninput normaliz ntdll ntdsapi odbc32 ole32 oleacc oleaut32 oledlg opengl32 pdh powrprof prntvpt profapi
    propsys psapi rasapi32 rpcrt4 rstrtmgr samcli samlib sechost secur32 setupapi sfc shcore shell32 shlwapi
    srvcli sspicli tbs tdh ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk
    webauthn wer wevtapi winbio windows.storage windowscodecs winhttp wininet winmm winscard winspool wintrust
    winusb wkscli wlanapi wldap32 ws2_32 wsmsvc wsock32 wtsapi32 xinput1_4 xinput9_1_0 xmllite
"""


def read_pe(path: Path, data: mmap) -> Facts:
    pe = _parse(path, len(data))
    imported = [as_text(item.name) for item in pe.imports] + [as_text(item.name) for item in pe.delay_imports]
    needed = list({name.lower(): name for name in imported}.values())
    own = [name for name in needed if _is_systems_own(name.lower())]
    sections = {as_text(section.name) for section in pe.sections}
    machine = getattr(pe.header.machine, "name", str(pe.header.machine))
    facts = Facts(
        format="PE",
        architectures=[_ARCHITECTURES.get(machine, machine)],
        is_library=pe.header.has_characteristic(PE.Header.CHARACTERISTICS.DLL),
        is_inert=_has_no_native_code(pe, needed),
        packer="UPX" if "UPX0" in sections else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
    )
    return add_graalvm(facts, data, 0, len(data), has_heap=".svm_hea" in sections)


def _parse(path: Path, size: int) -> PE.Binary:
    config = PE.ParserConfig()
    config.parse_exceptions = config.parse_exports = config.parse_reloc = False
    config.parse_rsrc = config.parse_signature = False
    pe = PE.parse(path, config)
    if pe is None or not pe.header.numberof_sections or len(pe.sections) != pe.header.numberof_sections:
        raise Damaged("a damaged PE file")
    ends = [section.pointerto_raw_data + section.sizeof_raw_data for section in pe.sections]
    if (certificate := pe.cert_dir) and certificate.size:
        ends.append(certificate.rva + certificate.size)  # this one `rva` is an offset in the file
    require_length(max(ends), size)
    return pe


def _has_no_native_code(pe: PE.Binary, needed: list[str]) -> bool:
    """A DLL of .NET code or of resources. Its header's machine says nothing of where it runs."""
    runtime = pe.data_directory(PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER)
    is_managed = runtime is not None and runtime.size > 0
    is_dll = pe.header.has_characteristic(PE.Header.CHARACTERISTICS.DLL)
    return is_dll and (is_managed or not (needed or pe.optional_header.sizeof_code))


def _is_systems_own(name: str) -> bool:
    stem = name.removesuffix(".dll").removesuffix(".drv")
    return stem.startswith(("api-ms-win-", "ext-ms-win-")) or stem in _SYSTEM_DLLS.split()
