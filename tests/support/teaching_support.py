"""A service's parts for pictures and teaching, wired in one process and fed frame by frame."""

from canthus.stream.classifier import Classifier
from canthus.stream.messages import REQUESTS, settle
from canthus.stream.notices import Notices
from canthus.stream.pictures.album import Album
from canthus.stream.processes.control import Output, Pictured
from canthus.stream.sensors.colour import ColourSensor
from canthus.stream.teaching import Teacher
from canthus.stream.watcher import Watcher


class Site:
    """Messages are packed and unpacked as they are between processes."""

    def __init__(self, gallery, journal, keeping="memory"):
        self.gallery, self.journal, self.keeping = gallery, journal, keeping
        self.album, self.notices, self.heard = Album(journal, keeping), Notices(), []
        self.notices.listen(self.heard.append)
        self.classifier = Classifier(gallery.recognizer(), self.hear)
        self.teacher = Teacher(journal, self.album, self.notices, self.classifier)

    def hear(self, camera, item):
        (item,) = Output.model_validate_json(Output(camera=camera, items=[item]).encode()).items
        if isinstance(item, Pictured):
            self.album.keep(item.track, item.snapshots, item.person_id)
        else:
            self.notices.tell(item)

    def watch(self, frames):
        """The events that some frames give."""
        events, watcher = (
            [],
            Watcher(ColourSensor(self.gallery.recognizer().describer), is_live=True),
        )
        watcher.takes_snapshots = self.keeping != "off"

        def ask(request):
            reply, new = self.classifier.handle("door", REQUESTS.validate_json(request.encode()))
            events.extend(self.journal.append(new))
            return reply

        for frame in frames:
            settle(watcher.see(frame), ask)
        settle(watcher.close(), ask)
        return events
