"""A gear's teeth, where the register gives none: the high whole order that keeps standing out."""

import msgspec
import numpy as np

from spallwatch.dsp.peaks import FIRST_CHANNEL, HEIGHT, HZ, Lines
from spallwatch.models.limits import Limits

UNGEARED = ("pump", "fan", "motor")  # Their high orders are those of vanes, slots and bars.
FEWEST_TEETH, OFF_ORDER = 12, 0.15
USUAL_TEETH = (15, 130)  # Lower orders are mostly vanes, and higher ones an inverter's tones.
TRIES, AGREEING = 40, 3  # windows that are searched, and the lead that one order needs in them
LOUD_SHARE = 0.3  # of the noise's RMS: a fainter line shows no gear on a machine of unknown kind


class Mesh(msgspec.Struct):
    order: int = 0
    lead: int = 0  # by Boyer and Moore's majority vote
    tries: int = 0

    @property
    def teeth(self) -> int:
        return self.order if self.lead >= AGREEING else 0

    def listen(
        self, lines: Lines, shaft_hz: float, is_gearbox: bool, vanes: int | None, limits: Limits
    ) -> None:
        if self.teeth or self.tries >= TRIES:
            return
        self.tries += 1
        orders, levels = lines.spectrum[:, HZ] / shaft_hz, lines.spectrum[:, FIRST_CHANNEL:].max(1)
        noise_g = lines.noise_g(range(len(lines.floors)))
        fits = (orders > FEWEST_TEETH - OFF_ORDER) & (abs(orders - orders.round()) < OFF_ORDER)
        fits &= lines.spectrum[:, HEIGHT] >= 1.5 * limits.clear_line_db
        if vanes and not is_gearbox:
            fits &= orders.round() % vanes != 0
        usual = (USUAL_TEETH[0] <= orders.round()) & (orders <= USUAL_TEETH[1])
        fits &= is_gearbox | (usual & (levels >= LOUD_SHARE * noise_g))
        order = round(orders[np.argmax(levels * fits)].item()) if fits.any() else 0
        if not self.lead:
            self.order = order
        self.lead += 1 if order == self.order and order else -1 if self.lead else 0
