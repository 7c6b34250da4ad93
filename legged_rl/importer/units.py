"""Signs that a file is not in metres and kilograms."""

import numpy as np

from legged_rl.importer.anatomy import Anatomy
from legged_rl.importer.findings import listing

LEG_LENGTHS = (0.02, 3.0)  # m
DENSITIES = (0.3, 1e4)  # kg over the cube of a leg's length in m. A Go1's is 100


def wrong_units(anatomy: Anatomy) -> list[str]:
    """Nothing is converted, since centimetres cannot be told from inches."""
    model, length = anatomy.model, float(np.median([leg.length for leg in anatomy.legs]))
    span, mass = np.ptp(anatomy.data.xpos[anatomy.bodies], axis=0).max(), model.body_mass[anatomy.bodies].sum()
    span = max(span, np.ptp(anatomy.data.xanchor[anatomy.joints], axis=0).max())
    huge = [
        model.body(model.geom_bodyid[geom]).name
        for geom in anatomy.shapes(anatomy.bodies)
        if model.geom_rbound[geom] > 5 * span > 0
    ]
    if huge:
        sign = f'shapes dwarf the robot: {listing(huge)}. A mesh in millimetres needs scale="0.001 0.001 0.001"'
    elif not LEG_LENGTHS[0] <= length <= LEG_LENGTHS[1]:
        sign = f"a leg is {length:.3g} m long. Lengths must be in metres, not millimetres, centimetres or inches"
    elif not DENSITIES[0] <= mass / length**3 <= DENSITIES[1]:
        sign = f"it weighs {mass:.3g} kg, on legs of {length:.2g} m. Masses must be in kilograms, not grams or tonnes"
    else:
        return []
    return [f"Wrong units: {sign}."]
