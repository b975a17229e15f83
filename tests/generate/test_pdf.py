import numpy as np
import pytest
from scipy import integrate

from polvbs import Generation, InputError, generate_events
from polvbs.generate.pdf import PdfSet, find_pdf, luminosity

EMBEDDED = find_pdf(Generation().pdf)


def write_set(folder, members):
    """A set with x·f = (member + 1) x^0.3 (1 − x)³ (1 + 0.1 log Q) for each parton."""
    folder.mkdir()
    (folder / f"{folder.name}.info").write_text(f"NumMembers: {members}\nAlphaS_MZ: 0.12\n")
    x = np.concatenate([np.geomspace(1e-7, 0.1, 80, endpoint=False), np.linspace(0.1, 1, 80)])
    for member in range(members):
        lines = ["Format: lhagrid1", "---"]
        for q in (np.geomspace(1, 5, 4), np.geomspace(5, 1e5, 20)):
            lines += [" ".join(map(str, x)), " ".join(map(str, q)), "-4 -3 -2 -1 1 2 3 4 21"]
            lines += [f"{(member + 1) * toy(a, b)} " * 9 for a in x for b in q] + ["---"]
        (folder / f"{folder.name}_{member:04d}.dat").write_text("\n".join(lines))
    return PdfSet(folder)


def toy(x, q):
    return x**0.3 * (1 - x) ** 3 * (1 + 0.1 * np.log(q))


def density(pdf, pdg, x, q):
    """x·f, from the luminosity with itself."""
    x, q = np.broadcast_arrays(x, float(q) if np.isscalar(q) else q)
    both = np.full((len(x), 1, 2), pdg)
    return np.sqrt(luminosity(pdf.grid(), np.stack([x, x], axis=1), q.copy(), both)[:, 0])


def test_interpolation_follows_a_known_function(tmp_path):
    random = np.random.default_rng(1)
    x, q = np.exp(random.uniform(-12, -0.4, 500)), np.exp(random.uniform(0, 10, 500))
    np.testing.assert_allclose(
        density(write_set(tmp_path / "toy", 1), 2, x, q), toy(x, q), rtol=2e-3
    )


@pytest.mark.parametrize("scale", [10, 300])
def test_the_embedded_set_has_the_protons_valence_quarks(scale):
    log_x = np.linspace(np.log(1e-8), 0, 4000)
    for pdg, count in ((2, 2), (1, 1)):
        valence = density(EMBEDDED, pdg, np.exp(log_x), scale) - density(
            EMBEDDED, -pdg, np.exp(log_x), scale
        )
        assert integrate.simpson(valence, x=log_x) == pytest.approx(count, rel=0.01)


def test_the_running_coupling_agrees_with_a_published_table(reference_pdfs):
    scales = np.geomspace(10, 1000, 9)
    tabulated = find_pdf("NNPDF30_nnlo_as_0118").alpha_s(scales)
    np.testing.assert_allclose(EMBEDDED.alpha_s(scales), tabulated, rtol=1e-3)


def test_a_missing_set_is_named_with_how_to_get_it():
    with pytest.raises(InputError, match=r"'CT18NLO' is not installed.*lhapdf install CT18NLO"):
        generate_events(Generation(pdf="CT18NLO"))
    with pytest.raises(InputError, match="only a central member"):
        generate_events(Generation(pdf_weights=True))


def test_each_member_gives_a_weight(tmp_path, monkeypatch):
    write_set(tmp_path / "toy", 3)
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(tmp_path))
    events = generate_events(Generation(events=100, pdf="toy", pdf_weights=True), all_frames=False)
    assert events["weights"].fields == ["pdf_1", "pdf_2"]
    assert np.allclose(events["weights"].pdf_2 / events["weight"], 9)
    (tmp_path / "toy/toy_0002.dat").unlink()
    with pytest.raises(InputError, match=r"lacks .*toy_0002.dat"):
        generate_events(Generation(pdf="toy", pdf_weights=True))


def test_a_cut_off_grid_is_named(tmp_path):
    pdf = write_set(tmp_path / "toy", 1)
    path = tmp_path / "toy/toy_0000.dat"
    path.write_text(path.read_text()[:-5000])
    with pytest.raises(InputError, match=r"toy_0000\.dat is not a usable LHAPDF grid"):
        pdf.grid()
